---
- name: Plan and check, and stop everywhere at the first failure
  any_errors_fatal: true
  block:
    - name: Read the manifests and the running processes
      become: true
      npuops.cluster.static_pod_info:

    - name: Wait for another run, or finish what a killed one left
      become: true
      npuops.cluster.static_pod_patch:
        manifests: []
        rolling: {}
      when: __npuops_static_pod_host.unsettled and __npuops_only_plans is undefined and __control_plane_may_restart | bool
      register: __control_plane_settled

    # Planning reads the API, which a full etcd can take down.
    - name: Recover etcd if it is full
      ansible.builtin.include_role:
        name: npuops.cluster.etcd_tuning
        tasks_from: maintenance
      vars:
        __etcd_tuning_stage: before
      when:
        - __control_plane_maintains | bool and __npuops_only_plans is undefined
        - __control_plane_may_be_full | bool
        # A saved plan says whether it may.
        - (hostvars[ansible_play_batch[0]].__npuops_opened | default({})).reclaims | default(true)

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
      npuops.cluster.static_pod_patch:
        manifests: "{{ item.manifests }}"
        rolling: "{{ item.rolling }}"
      loop: "{{ __control_plane_plan.checks | selectattr('runner', '==', inventory_hostname) }}"
      loop_control:
        label: "{{ item.host }}"
      delegate_to: "{{ item.host }}"
      check_mode: true
      diff: false
      changed_when: false
      register: __control_plane_checked
      # plan.yml lists them all in its plan.
      ignore_errors: "{{ __npuops_only_plans is defined }}"

    - name: See whether etcd needs space reclaimed
      ansible.builtin.include_role:
        name: npuops.cluster.etcd_tuning
        tasks_from: maintenance
      vars:
        __etcd_tuning_stage: preview
      when: __control_plane_maintains | bool and __control_plane_plan.is_last_batch
