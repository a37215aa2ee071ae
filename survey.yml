---
- name: Survey the fleet and write its inventory
  ansible.builtin.import_playbook: npuops.cluster.survey
