---
# Store a verified snapshot of etcd, and the cluster's keys, on the controller. It needs no Kubernetes API. See docs/etcd.md.
- name: Check the inventory and the selection
  ansible.builtin.import_playbook: selection.yml
  vars:
    __npuops_playbook: backup_etcd

- name: Back up etcd
  hosts: "{{ query('npuops.cluster.targets', 'control_plane') }}"
  gather_facts: false
  roles:
    - npuops.cluster.etcd_backup
