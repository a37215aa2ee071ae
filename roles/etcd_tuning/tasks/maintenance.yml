---
# Before the roll it only recovers from NOSPACE, and leaves what it cannot recover to the raised quota.
# After the roll it disarms the alarm, and defragments as etcd_tuning_defrag says. The preview of that changes nothing.
- name: Maintain etcd from the first host
  vars:
    __etcd_tuning_first: "{{ ansible_play_batch[0] }}"
    __etcd_tuning_modes:
      before: {auto: nospace, always: nospace, never: never}
      preview: {auto: near_quota, always: worthwhile, never: never}
      after: {auto: near_quota, always: worthwhile, never: never}
    __etcd_tuning_seen: "{{ __etcd_tuning_preview }}"
    __etcd_tuning_needed: "{{ __etcd_tuning_seen.freed > 0 or __etcd_tuning_seen.alarms + __etcd_tuning_seen.problems != [] }}"
    __etcd_tuning_due: "{{ __etcd_tuning_needed and __etcd_tuning_stage != 'preview' }}"
  any_errors_fatal: true
  module_defaults:
    npuops.cluster.etcd_maintenance:
      defrag: "{{ __etcd_tuning_modes[__etcd_tuning_stage][etcd_tuning_defrag] }}"
      manifest_dir: "{{ npuops_manifest_dir | default(omit) }}"
      snapshot_dir: "{{ etcd_tuning_snapshot_dir }}"
      keep_snapshots: "{{ etcd_maintenance_keep_snapshots | default(omit) }}"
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
        manifest_dir: "{{ npuops_manifest_dir | default(omit) }}"
      loop: "{{ ansible_play_hosts if inventory_hostname == __etcd_tuning_first and __etcd_tuning_due | bool else [] }}"
      delegate_to: "{{ item }}"
      register: __etcd_tuning_disks

    - name: Recover or defragment etcd
      become: true
      npuops.cluster.etcd_maintenance:
        disks: "{{ __etcd_tuning_disks.results | map(attribute='disks') | flatten }}"
      register: __etcd_tuning_work
      when:
        - inventory_hostname == __etcd_tuning_first
        - __etcd_tuning_due | bool

    - name: Record the maintenance for the summary
      npuops.cluster.etcd_outcome:
        stage: "{{ 'before' if __etcd_tuning_stage == 'before' else 'after' }}"
        result: "{{ __etcd_tuning_preview if __etcd_tuning_work is skipped else __etcd_tuning_work }}"
      when:
        - inventory_hostname == __etcd_tuning_first
        # Otherwise the step after the roll follows, and reports.
        - __etcd_tuning_stage != 'preview' or not (__etcd_tuning_needed or __control_plane_plan.checks != [])
