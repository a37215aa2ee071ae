---
# Restore every member of etcd from one snapshot, or else put the old data back. It needs no Kubernetes API. See docs/etcd.md.
- name: Check the inventory and the selection
  ansible.builtin.import_playbook: selection.yml
  vars:
    __npuops_playbook: restore_etcd

- name: Restore etcd
  hosts: "{{ query('npuops.cluster.targets', 'control_plane') }}"
  gather_facts: false
  roles:
    - npuops.cluster.etcd_restore
