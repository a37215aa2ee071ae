---
- name: Use the role in a play of one's own
  hosts: htcondor_execute
  gather_facts: false
  roles:
    - npuops.cluster.htcondor_slots
