---
# Reclaims space in etcd and recovers it from NOSPACE. It needs no Kubernetes API. See docs/etcd.md.
- name: Check the inventory and the selection
  ansible.builtin.import_playbook: selection.yml
  vars:
    __npuops_playbook: maintain_etcd

- name: Maintain etcd
  hosts: "{{ query('npuops.cluster.targets', 'etcd') }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Read the disk of each member
      become: true
      npuops.cluster.etcd_disk_info:
        manifest_dir: "{{ npuops_manifest_dir | default(omit) }}"
      register: __maintain_etcd_disk

    - name: Maintain the cluster from its first host
      when: inventory_hostname == ansible_play_hosts[0]
      block:
        - name: Snapshot, defragment and recover as needed
          become: true
          npuops.cluster.etcd_maintenance:
            disks: "{{ ansible_play_hosts | map('extract', hostvars, ['__maintain_etcd_disk', 'disks']) | flatten }}"
            manifest_dir: "{{ npuops_manifest_dir | default(omit) }}"
            snapshot_dir: "{{ etcd_tuning_snapshot_dir | default(omit) }}"
            endpoints: "{{ etcd_maintenance_endpoints | default(omit) }}"
            ca_cert: "{{ etcd_maintenance_ca_cert | default(omit) }}"
            client_cert: "{{ etcd_maintenance_client_cert | default(omit) }}"
            client_key: "{{ etcd_maintenance_client_key | default(omit) }}"
            keep_snapshots: "{{ etcd_maintenance_keep_snapshots | default(omit) }}"
            defrag: "{{ etcd_maintenance_defrag | default(omit) }}"
            min_reclaim_percent: "{{ etcd_maintenance_min_reclaim_percent | default(omit) }}"
            min_reclaim_size: "{{ etcd_maintenance_min_reclaim_size | default(omit) }}"
            compact: "{{ etcd_maintenance_compact | default(omit) }}"
            timeout: "{{ etcd_maintenance_timeout | default(omit) }}"
            pause_factor: "{{ etcd_maintenance_pause_factor | default(omit) }}"
          register: __maintain_etcd_result

        - name: Show the members before and after
          ansible.builtin.debug:
            msg: "{{ __maintain_etcd_result.report }}"
