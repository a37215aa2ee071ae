---
# Puts back the flags, requests and HTCondor settings that site.yml replaced. Labels stay: jobs select on them.
- name: Check the inventory and the variables
  ansible.builtin.import_playbook: preflight.yml
  vars:
    __npuops_playbook: revert

# First, because it needs no API, and may be what brings the API back.
- name: Revert etcd and the API server
  ansible.builtin.import_playbook: control_plane.yml
  vars:
    control_plane_revert: true
    __npuops_summary_follows: true

- name: Revert Volcano, the Ascend Operator and ClusterD
  ansible.builtin.import_playbook: deployments.yml
  vars:
    __npuops_sizing_state: original

- name: Revert the HTCondor pool
  ansible.builtin.import_playbook: revert_htcondor.yml

- name: Sum up
  ansible.builtin.import_playbook: summary.yml
