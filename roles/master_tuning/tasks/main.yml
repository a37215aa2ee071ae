---
- name: Tune the API server
  ansible.builtin.import_role:
    name: npuops.cluster.control_plane
  vars:
    control_plane_components: [kube-apiserver, kube-controller-manager, kube-scheduler]
    control_plane_revert: false
