---
# Every host includes every turn and waits while it is another's. That makes one at a time, whatever --forks says.
- name: Restart and prove {{ __control_plane_turn.host }}
  become: true
  npuops.cluster.control_plane_turn:
    turn: "{{ __control_plane_turn }}"
  any_errors_fatal: true
  delegate_to: "{{ __control_plane_turn.host }}"
  when: inventory_hostname == __control_plane_turn.runner
