---
- name: Check the inventory and the selection
  ansible.builtin.import_playbook: selection.yml
  vars:
    __npuops_playbook: worker_labels

- name: Read the hosts' NPUs and names
  ansible.builtin.import_playbook: detect.yml

- name: Label the Nodes
  ansible.builtin.import_playbook: label.yml
