---
# The tags select the components, and one roll then takes them together: one outage for each master instead of two.
- name: "{{ __npuops_step_title | default('Change the control plane') }}"
  hosts: "{{ query('npuops.cluster.targets', 'control_plane') }}"
  gather_facts: false
  any_errors_fatal: true
  vars:
    __npuops_components: "{{ __npuops_etcd | default([]) + __npuops_api_server | default([]) }}"
  tasks:
    - name: Select etcd
      ansible.builtin.set_fact:
        __npuops_etcd: [etcd]
      tags: [etcd_tuning]

    - name: Select the API server
      ansible.builtin.set_fact:
        __npuops_api_server: [kube-apiserver, kube-controller-manager, kube-scheduler]
      tags: [master_tuning]

    - name: Roll the selected components
      ansible.builtin.include_role:
        name: npuops.cluster.control_plane
        tasks_from: "{{ __npuops_step | default('main') }}"
        apply: {tags: [always]}
      vars:
        control_plane_components: "{{ __npuops_components }}"
      when: __npuops_components != []
      tags: [always]
