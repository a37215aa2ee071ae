---
- name: Change the control plane, and stop everywhere at the first failure
  any_errors_fatal: true
  vars:
    __control_plane_maintains: "{{ 'etcd' in control_plane_components and not control_plane_revert | bool }}"
    # The plan is made once, so Ansible registers it on the first host alone.
    __control_plane_plan: "{{ hostvars[ansible_play_batch[0]]['__control_plane_planned'] }}"
  block:
    - name: Read the manifests and the running processes
      become: true
      npuops.cluster.static_pod_info:

    - name: Wait for another run, or finish what a killed one left
      become: true
      npuops.cluster.control_plane_turn:
      when: __npuops_static_pod_host.unsettled
      register: __control_plane_settled

    # Planning reads the API, which a full etcd can take down.
    - name: Recover etcd if it is full
      ansible.builtin.include_role:
        name: npuops.cluster.etcd_tuning
        tasks_from: maintenance
      vars:
        __etcd_tuning_stage: before
      when: __control_plane_maintains | bool

    - name: Read them again
      become: true
      npuops.cluster.static_pod_info:
      when: __control_plane_settled is not skipped or (__npuops_static_pod_host.etcd or dict(nospace=true)).nospace

    # With `serial`, the plan and the checks still cover the whole play.
    - name: Read the hosts of the other batches
      become: true
      npuops.cluster.static_pod_info:
      loop: "{{ ansible_play_hosts | reject('in', ansible_play_batch) if inventory_hostname == ansible_play_batch[0] else [] }}"
      delegate_to: "{{ item }}"
      delegate_facts: true

    - name: Plan the changes
      npuops.cluster.control_plane_plan:
        components: "{{ control_plane_components }}"
        revert: "{{ control_plane_revert }}"
      register: __control_plane_planned

    - name: Check every host before changing any
      become: true
      npuops.cluster.control_plane_turn:
        turn: "{{ item }}"
      loop: "{{ __control_plane_plan.checks | selectattr('runner', '==', inventory_hostname) }}"
      loop_control:
        label: "{{ item.host }}"
      delegate_to: "{{ item.host }}"
      check_mode: true
      diff: false
      changed_when: false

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
      when: __control_plane_maintains | bool and __control_plane_plan.is_last_batch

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
