---
- name: Change the control plane, and stop everywhere at the first failure
  any_errors_fatal: true
  block:
    - name: Roll through the hosts
      ansible.builtin.include_tasks: turn.yml
      loop: "{{ __control_plane_plan.turns }}"
      loop_control:
        loop_var: __control_plane_turn
        label: "{{ __control_plane_turn.host }}"

    - name: Keep etcd within its quota
      ansible.builtin.include_role:
        name: npuops.cluster.etcd_tuning
        tasks_from: maintenance
      vars:
        __etcd_tuning_stage: after
      when:
        - __control_plane_plan.maintains_etcd and __control_plane_plan.is_last_batch
        - __control_plane_plan.checks != []
          or __control_plane_space.freed > 0 or __control_plane_space.alarms + __control_plane_space.problems != []

    - name: Roll through the API servers that waited for etcd
      ansible.builtin.include_tasks: turn.yml
      loop: "{{ __control_plane_plan.late_turns }}"
      loop_control:
        loop_var: __control_plane_turn
        label: "{{ __control_plane_turn.host }}"

    - name: Tell kubeadm, for its next upgrade
      ansible.builtin.import_tasks: kubeadm.yml

    - name: List what was not done
      ansible.builtin.fail:
        msg: "Needs attention:\n{{ __control_plane_problems | join('\n') }}"
      vars:
        __control_plane_problems: "{{ __control_plane_plan.problems + __npuops_outcome_etcd_maintenance.problems | default([]) }}"
      when:
        - __npuops_summary_follows is undefined
        - inventory_hostname == ansible_play_batch[0] and __control_plane_plan.is_last_batch
        - __control_plane_problems | length > 0
