---
- name: Revert etcd
  ansible.builtin.import_role:
    name: npuops.cluster.control_plane
  vars:
    control_plane_components: [etcd]
    control_plane_revert: true
