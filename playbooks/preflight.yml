---
- name: Check the inventory and the selection
  ansible.builtin.import_playbook: selection.yml

- name: Check the inventory and the variables of the selected roles
  hosts: "{{ query('npuops.cluster.targets', 'coordinator') }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Check for etcd_tuning
      npuops.cluster.preflight: {role: etcd_tuning}
      tags: [etcd_tuning]

    - name: Check for master_tuning
      npuops.cluster.preflight: {role: master_tuning}
      tags: [master_tuning]

    - name: Check for worker_labels
      npuops.cluster.preflight: {role: worker_labels}
      tags: [worker_labels]

    - name: Check for volcano_sizing
      npuops.cluster.preflight: {role: volcano_sizing}
      tags: [volcano_sizing]

    - name: Check for mindcluster_sizing
      npuops.cluster.preflight: {role: mindcluster_sizing}
      tags: [mindcluster_sizing]
