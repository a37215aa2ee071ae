---
- name: Read the hosts' NPUs and names
  ansible.builtin.import_playbook: detect.yml

- name: Label the Nodes
  ansible.builtin.import_playbook: label.yml
