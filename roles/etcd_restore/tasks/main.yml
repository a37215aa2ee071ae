---
# Each step ends on every host before the next begins, and decides from those before it where it has work.
- name: Restore etcd
  become: true
  any_errors_fatal: true
  block:
    - name: Read each host
      npuops.cluster.etcd_restore: {step: read}

    - name: Fetch a snapshot that is on a host
      npuops.cluster.etcd_restore: {step: fetch}

    - name: Check the snapshot and the hosts
      npuops.cluster.etcd_restore: {step: plan}

    - name: Replace the data, or put the old data back
      ansible.builtin.import_tasks: replace.yml

    # A client that has read the restored data waits for a later revision, which the old data would never reach.
    - name: Take a snapshot of the old data
      npuops.cluster.etcd_restore: {step: copy_old}
      register: __etcd_restore_copy

    - name: Restore that snapshot, to raise the old data's revision
      ansible.builtin.include_tasks: "{{ item }}"
      loop: "{{ ['replace.yml', 'finish.yml'] if __etcd_restore_copies | select('changed') | list else [] }}"
      vars:
        __etcd_restore_copies: "{{ ansible_play_batch | map('extract', hostvars, '__etcd_restore_copy') }}"
        __etcd_restore_again: true

    - name: Finish
      ansible.builtin.import_tasks: finish.yml

    - name: Report
      npuops.cluster.etcd_restore: {step: report}
