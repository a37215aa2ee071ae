---
- name: Prepare an HTCondor pool
  ansible.builtin.import_playbook: npuops.cluster.htcondor
