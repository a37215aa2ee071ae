---
# Writes what site.yml would do, for review. It changes nothing. See docs/plan.md.
- name: Read, plan and check
  ansible.builtin.import_playbook: preview.yml
  vars: &planning
    __npuops_playbook: plan
    __npuops_only_plans: true
    __npuops_one_plan: true
    __npuops_summary_follows: true

- name: Write the plan
  hosts: "{{ query('npuops.cluster.targets', 'reporter') }}"
  gather_facts: false
  vars: *planning
  tasks:
    - name: Write the plan
      npuops.cluster.run_plan:
        step: write
      tags: [always]
