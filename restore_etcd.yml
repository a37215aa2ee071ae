---
- name: Restore etcd
  ansible.builtin.import_playbook: npuops.cluster.restore_etcd
