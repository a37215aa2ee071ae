---
- name: Check the inventory and the selection
  ansible.builtin.import_playbook: selection.yml
  vars:
    __npuops_playbook: survey

- name: Survey the fleet
  hosts: "{{ query('npuops.cluster.targets', 'survey') }}"
  gather_facts: false
  tasks:
    - name: Read the NPUs
      ansible.builtin.import_role:
        name: npuops.cluster.worker_labels
        tasks_from: detect

    - name: Write the inventory
      npuops.cluster.survey_inventory:
        dest: "{{ npuops_survey_file | default('npuops-survey.yml') }}"
