---
# Every host includes every turn and waits while it is another's. That makes one at a time, whatever --forks says.
- name: Restart and prove {{ __control_plane_turn.host }}
  become: true
  npuops.cluster.static_pod_patch:
    manifests: "{{ __control_plane_turn.manifests }}"
    rolling: "{{ __control_plane_turn.rolling }}"
  any_errors_fatal: true
  delegate_to: "{{ __control_plane_turn.host }}"
  when: inventory_hostname == __control_plane_turn.runner
