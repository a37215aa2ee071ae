---
- name: Label the Nodes
  ansible.builtin.import_playbook: npuops.cluster.worker_labels
