---
- name: Plan and check
  ansible.builtin.import_tasks: check.yml

- name: Apply
  ansible.builtin.import_tasks: apply.yml
