---
- name: Sum up
  hosts: "{{ query('npuops.cluster.targets', 'reporter') }}"
  gather_facts: false
  tasks:
    - name: Say what changed
      npuops.cluster.summary:
      tags: [always]
