---
# The whole job. Each role's name is its tag. `--check --diff` shows what it would do.
- name: Read, plan and check
  ansible.builtin.import_playbook: preview.yml
  vars: &run
    __npuops_one_plan: true
    __npuops_summary_follows: true

- name: Stop before the first change if anything is refused
  hosts: "{{ query('npuops.cluster.targets', 'reporter') }}"
  gather_facts: false
  vars: *run
  tasks:
    - name: Look for refusals, and compare with the saved plan
      npuops.cluster.run_plan:
        step: check
      tags: [always]

- name: Change the control plane
  hosts: "{{ query('npuops.cluster.targets', 'control_plane') }}"
  gather_facts: false
  any_errors_fatal: true
  vars: *run
  tasks:
    - name: Roll the selected components
      ansible.builtin.include_role:
        name: npuops.cluster.control_plane
        tasks_from: apply
        apply: {tags: [always]}
      when: __npuops_etcd is defined or __npuops_api_server is defined
      tags: [always]

# Before the Deployments, which run only where the masters' label is.
- name: Label the Nodes
  hosts: "{{ query('npuops.cluster.targets', 'pending_labels') }}"
  gather_facts: false
  tags: [worker_labels]
  vars: *run
  tasks:
    - name: Make sure that the labels are still those of the saved plan
      when: npuops_plan is defined
      block:
        - name: Compare the Nodes' labels again
          npuops.cluster.node_labels:
            scope: inventory
            preview: true

        - name: Compare with the saved plan
          npuops.cluster.run_plan:
            step: check_labels

    - name: Label the Nodes
      ansible.builtin.import_role:
        name: npuops.cluster.worker_labels
        tasks_from: label
      vars:
        __worker_labels_scope: inventory

- name: Size Volcano, the Ascend Operator and ClusterD
  ansible.builtin.import_playbook: deployments.yml
  vars: *run
  when: __npuops_deployments.pending | default(false)

- name: Tune HTCondor's negotiator and schedds
  hosts: "{{ query('npuops.cluster.targets', 'pending_negotiator') }}"
  gather_facts: false
  tags: [htcondor_negotiator]
  roles:
    - npuops.cluster.htcondor_negotiator

- name: Give each NUMA node an HTCondor slot
  hosts: "{{ query('npuops.cluster.targets', 'pending_slots') }}"
  gather_facts: false
  tags: [htcondor_slots]
  roles:
    - npuops.cluster.htcondor_slots

- name: Sum up
  ansible.builtin.import_playbook: summary.yml
