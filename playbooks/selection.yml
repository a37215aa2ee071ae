---
# The first play of every public playbook. Without it, a run that matches no host or no task ends in success.
- name: Check the inventory and the selection
  hosts: "{{ query('npuops.cluster.targets', 'anyone') }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Look for work to do
      npuops.cluster.inventory_check:
        playbook: "{{ __npuops_playbook | default('site') }}"
      tags: [always]
