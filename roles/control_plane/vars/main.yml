---
__control_plane_maintains: "{{ 'etcd' in control_plane_components and not control_plane_revert | bool }}"
__control_plane_may_restart: "{{ npuops_allow_restart | default(true) }}"
# What is done once is registered on the first host alone.
__control_plane_plan: "{{ hostvars[ansible_play_batch[0]]['__control_plane_planned'] }}"
__control_plane_space: "{{ hostvars[ansible_play_batch[0]]['__etcd_tuning_preview'] }}"
__control_plane_may_be_full: "{{ (hostvars[ansible_play_batch[0]].__npuops_static_pod_host.etcd or dict(nospace=true)).nospace }}"
