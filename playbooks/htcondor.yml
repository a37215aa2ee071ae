---
- name: Check the inventory and the selection
  ansible.builtin.import_playbook: selection.yml
  vars:
    __npuops_playbook: htcondor

- name: Tune HTCondor's negotiator and schedds
  hosts: "{{ query('npuops.cluster.targets', 'htcondor_manager', 'htcondor_submit') }}"
  gather_facts: false
  tags: [htcondor_negotiator]
  roles:
    - npuops.cluster.htcondor_negotiator

- name: Give each NUMA node an HTCondor slot
  hosts: "{{ query('npuops.cluster.targets', 'htcondor_execute') }}"
  gather_facts: false
  tags: [htcondor_slots]
  roles:
    - npuops.cluster.htcondor_slots
