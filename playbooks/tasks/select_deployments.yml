---
- name: Select volcano_sizing
  ansible.builtin.set_fact:
    __npuops_volcano: [volcano_sizing]
  tags: [volcano_sizing]

- name: Select mindcluster_sizing
  ansible.builtin.set_fact:
    __npuops_mindcluster: [mindcluster_sizing]
  tags: [mindcluster_sizing]
