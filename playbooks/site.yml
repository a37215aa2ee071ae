---
# The whole job. Each role's name is its tag. `--check --diff` shows what it would do.
- name: Check the inventory and the variables
  ansible.builtin.import_playbook: preflight.yml

# First, so that a host that cannot run our modules is named before anything changes.
- name: Read the hosts' hardware
  ansible.builtin.import_playbook: detect.yml
  vars: &summary_follows
    __npuops_summary_follows: true

- name: Tune etcd and the API server
  ansible.builtin.import_playbook: control_plane.yml
  vars: *summary_follows

# Before Volcano, which runs only where the masters' label is.
- name: Label the nodes
  ansible.builtin.import_playbook: label.yml
  vars: *summary_follows

- name: Size Volcano, the Ascend Operator and ClusterD
  ansible.builtin.import_playbook: deployments.yml

- name: Lay out and tune the HTCondor pool
  ansible.builtin.import_playbook: htcondor.yml

- name: Sum up
  ansible.builtin.import_playbook: summary.yml
