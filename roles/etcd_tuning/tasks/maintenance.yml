---
# Runs twice. Before the roll it only recovers from NOSPACE, and leaves what it cannot recover to the raised quota.
# After the roll it disarms the alarm, and defragments as etcd_tuning_defrag says.
- name: Maintain etcd from the first host
  vars:
    __etcd_tuning_first: "{{ ansible_play_hosts[0] }}"
    __etcd_tuning_modes:
      before: {auto: nospace, always: nospace, never: never}
      after: {auto: near_quota, always: worthwhile, never: never}
    __etcd_tuning_due: >-
      {{ hostvars[__etcd_tuning_first]['__etcd_tuning_preview'].freed > 0
         or hostvars[__etcd_tuning_first]['__etcd_tuning_preview'].alarms != []
         or hostvars[__etcd_tuning_first]['__etcd_tuning_preview'].problems != [] }}
  any_errors_fatal: true
  module_defaults:
    npuops.cluster.etcd_maintenance:
      defrag: "{{ __etcd_tuning_modes[__etcd_tuning_stage][etcd_tuning_defrag] }}"
      manifest_dir: "{{ npuops_manifest_dir }}"
      snapshot_dir: "{{ etcd_tuning_snapshot_dir }}"
      fail_on_refusal: false
  block:
    - name: See whether etcd needs maintenance
      become: true
      npuops.cluster.etcd_maintenance:
      check_mode: true
      diff: false
      changed_when: false
      register: __etcd_tuning_preview
      when: inventory_hostname == __etcd_tuning_first

    - name: Read the disk of each etcd member
      become: true
      npuops.cluster.etcd_disk_info:
        manifest_dir: "{{ npuops_manifest_dir }}"
      register: __etcd_tuning_disk
      when: __etcd_tuning_due | bool

    - name: Recover or defragment etcd
      become: true
      npuops.cluster.etcd_maintenance:
        disks: "{{ ansible_play_hosts | map('extract', hostvars, ['__etcd_tuning_disk', 'disks']) | flatten }}"
      register: __etcd_tuning_work
      when:
        - inventory_hostname == __etcd_tuning_first
        - __etcd_tuning_due | bool

    - name: Say what maintenance could not do
      ansible.builtin.debug:
        msg: "{{ __etcd_tuning_work.problems }}"
      when: __etcd_tuning_work.problems | default([]) != []

    - name: Record the outcome of the maintenance
      vars:
        __etcd_tuning_result: "{{ __etcd_tuning_preview if __etcd_tuning_work is skipped else __etcd_tuning_work }}"
        __etcd_tuning_earlier: "{{ npuops_outcome_etcd_maintenance | default({}) if __etcd_tuning_stage == 'after' else {} }}"
        # A skipped defrag is worth a line. Only an alarm that outlasts the roll is a problem.
        __etcd_tuning_stuck: "{{ __etcd_tuning_stage == 'after' and __etcd_tuning_result.alarms != [] }}"
      ansible.builtin.set_fact:
        npuops_outcome_etcd_maintenance:
          changed: "{{ __etcd_tuning_earlier.changed | default(false) or __etcd_tuning_result.changed }}"
          lines: >-
            {{ (__etcd_tuning_earlier.lines | default([])
                + (__etcd_tuning_result.lines if __etcd_tuning_stage == 'after' or __etcd_tuning_result.changed else [])
                + (__etcd_tuning_result.problems if __etcd_tuning_stage == 'after' and not __etcd_tuning_stuck else []))
               | unique }}
          problems: "{{ __etcd_tuning_result.problems if __etcd_tuning_stuck else [] }}"
      when: inventory_hostname == __etcd_tuning_first
