---
# The tags select the roles, and one task then takes their Deployments together, so that the waits overlap.
- name: Change the Deployments
  hosts: "{{ query('npuops.cluster.targets', 'volcano') }}"
  gather_facts: false
  any_errors_fatal: true
  vars:
    __npuops_sizing_roles: "{{ __npuops_volcano | default([]) + __npuops_mindcluster | default([]) }}"
  tasks:
    - name: Select the roles
      ansible.builtin.import_tasks: tasks/select_deployments.yml

    - name: Roll out the selected Deployments
      npuops.cluster.deployment_sizing:
        roles: "{{ __npuops_sizing_roles }}"
        state: "{{ __npuops_sizing_state | default('planned') }}"
      when: __npuops_sizing_roles != []
      tags: [always]
