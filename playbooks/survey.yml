---
- name: Check the inventory
  hosts: "{{ query('npuops.cluster.targets', 'survey') | first }}"
  gather_facts: false
  tasks:
    - name: Check the groups before any host is contacted
      npuops.cluster.inventory_check:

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
