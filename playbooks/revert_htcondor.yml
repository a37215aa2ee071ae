---
- name: Check the inventory and the selection
  ansible.builtin.import_playbook: selection.yml
  vars:
    __npuops_playbook: revert_htcondor

- name: Remove the tuning of HTCondor's negotiator and schedds
  hosts: "{{ query('npuops.cluster.targets', 'htcondor_manager', 'htcondor_submit') }}"
  gather_facts: false
  tags: [htcondor_negotiator]
  tasks:
    - name: Revert htcondor_negotiator
      ansible.builtin.import_role:
        name: npuops.cluster.htcondor_negotiator
        tasks_from: revert

- name: Go back to the site's own HTCondor slots
  hosts: "{{ query('npuops.cluster.targets', 'htcondor_execute') }}"
  gather_facts: false
  tags: [htcondor_slots]
  tasks:
    - name: Revert htcondor_slots
      ansible.builtin.import_role:
        name: npuops.cluster.htcondor_slots
        tasks_from: revert
