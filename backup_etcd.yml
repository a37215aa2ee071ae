---
- name: Back up etcd
  ansible.builtin.import_playbook: npuops.cluster.backup_etcd
