---
- name: Keep the requests in patches for kubeadm
  become: true
  vars:
    __control_plane_written: "{{ __control_plane_plan.kubeadm.write.get(inventory_hostname, {}) }}"
    __control_plane_removed: "{{ __control_plane_plan.kubeadm.remove.get(inventory_hostname, []) }}"
  npuops.cluster.kubeadm_patches:
    write: "{{ __control_plane_written | dict2items(key_name='path', value_name='text') }}"
    remove: "{{ __control_plane_removed }}"
  when: __control_plane_written != {} or __control_plane_removed != []

- name: Keep the flags in kubeadm's configuration
  npuops.cluster.kubeadm_flags:
    extra_args: "{{ __control_plane_plan.kubeadm.extra_args }}"
    restore: "{{ __control_plane_plan.kubeadm.restore }}"
    keep: "{{ __control_plane_plan.kubeadm.keep }}"
    reverted_nodes: "{{ __control_plane_plan.kubeadm.reverted_nodes }}"
  when:
    - __control_plane_plan.is_last_batch
    - __control_plane_plan.kubeadm.extra_args != {} or control_plane_revert | bool and __control_plane_may_restart | bool
