---
- name: Maintain etcd
  ansible.builtin.import_playbook: npuops.cluster.maintain_etcd
