---
- name: Sum up
  hosts: "{{ query('npuops.cluster.targets', 'coordinator', 'htcondor_manager', 'htcondor_submit', 'htcondor_execute')[:1] }}"
  gather_facts: false
  tasks:
    - name: Say what changed
      npuops.cluster.summary:
      tags: [always]
