---
# Reads the cluster once, plans for every selected role, and makes every check.
- name: Check the inventory and the variables
  ansible.builtin.import_playbook: preflight.yml

- name: Open the saved plan
  hosts: "{{ query('npuops.cluster.targets', 'reporter') }}"
  gather_facts: false
  tasks:
    - name: Open the saved plan
      npuops.cluster.run_plan:
        step: open
      register: __npuops_opened
      when: npuops_plan is defined and __npuops_only_plans is undefined
      tags: [always]

# First, so that a host that cannot run our modules is named before anything changes.
- name: Read the hosts' hardware
  ansible.builtin.import_playbook: detect.yml

- name: Plan for the control plane
  ansible.builtin.import_playbook: control_plane.yml
  vars:
    __npuops_step: check
    __npuops_step_title: Plan and check the control plane

- name: Plan the labels
  hosts: "{{ query('npuops.cluster.targets', 'coordinator') }}"
  gather_facts: false
  tags: [worker_labels]
  tasks:
    - name: Compare the Nodes' labels
      npuops.cluster.node_labels:
        scope: inventory
        preview: true
      register: __npuops_labels

- name: Plan for the Deployments
  hosts: "{{ query('npuops.cluster.targets', 'volcano') }}"
  gather_facts: false
  tasks:
    - name: Select the roles
      ansible.builtin.import_tasks: tasks/select_deployments.yml

    - name: Check the selected Deployments
      npuops.cluster.deployment_sizing:
        roles: "{{ __npuops_volcano | default([]) + __npuops_mindcluster | default([]) }}"
        preview: true
        # No pod can start while the control plane is in need of repair.
        probe: "{{ __npuops_only_plans is undefined and not __npuops_control_plane_preview.repairs | default(false) }}"
      register: __npuops_deployments
      when: __npuops_volcano is defined or __npuops_mindcluster is defined
      tags: [always]

# A host that fails here is left out, and is named at the end of the run.
- name: Plan for HTCondor's negotiator and schedds
  hosts: "{{ query('npuops.cluster.targets', 'htcondor_manager', 'htcondor_submit') }}"
  gather_facts: false
  check_mode: true
  diff: false
  ignore_errors: true
  ignore_unreachable: true
  tags: [htcondor_negotiator]
  vars: &previews
    __npuops_previews: true
  roles:
    - npuops.cluster.htcondor_negotiator

- name: Plan HTCondor's slots
  hosts: "{{ query('npuops.cluster.targets', 'htcondor_execute') }}"
  gather_facts: false
  check_mode: true
  diff: false
  ignore_errors: true
  ignore_unreachable: true
  tags: [htcondor_slots]
  vars: *previews
  roles:
    - npuops.cluster.htcondor_slots
