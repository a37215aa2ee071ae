---
# Is the cluster as planned, and is that enough? It changes nothing, and fails on drift. See docs/verifying.md.
- name: Check the inventory and the selection
  ansible.builtin.import_playbook: selection.yml
  vars:
    __npuops_playbook: verify

- name: Read the workers' hardware
  ansible.builtin.import_playbook: detect.yml
  vars:
    __worker_labels_health: true

# A host that cannot be read is a finding of the report, so nothing here may end the run.
- name: Read the control plane
  hosts: "{{ query('npuops.cluster.targets', 'control_plane') }}"
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Read the manifests and their processes
      become: true
      npuops.cluster.static_pod_info:
      register: __verify_pods
      ignore_errors: true

    - name: Read throttling and rejected requests
      become: true
      npuops.cluster.master_load_info:
      register: __verify_load
      ignore_errors: true
      when: __verify_pods is reachable

    - name: Read etcd's members
      become: true
      check_mode: true
      npuops.cluster.etcd_maintenance:
        manifest_dir: "{{ npuops_manifest_dir | default(omit) }}"
        endpoints: "{{ etcd_maintenance_endpoints | default(omit) }}"
        ca_cert: "{{ etcd_maintenance_ca_cert | default(omit) }}"
        client_cert: "{{ etcd_maintenance_client_cert | default(omit) }}"
        client_key: "{{ etcd_maintenance_client_key | default(omit) }}"
        defrag: never
        fail_on_refusal: false
      register: __verify_etcd
      changed_when: false
      ignore_errors: true
      when: __verify_pods is reachable

- name: Report
  hosts: "{{ query('npuops.cluster.targets', 'coordinator') }}"
  gather_facts: false
  tasks:
    - name: Compare the cluster with the plan
      npuops.cluster.cluster_report:
        directory: "{{ verify_report_dir | default(omit) }}"
        fail_on: "{{ verify_fail_on | default(omit) }}"
        backup_dir: "{{ etcd_backup_dir | default(omit) }}"
