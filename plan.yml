---
- name: Run the collection's playbook from a clone
  ansible.builtin.import_playbook: npuops.cluster.plan
