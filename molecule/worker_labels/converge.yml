---
- name: Use the role in a play of one's own
  hosts: all
  gather_facts: false
  roles:
    - npuops.cluster.worker_labels
