---
- name: Remove the tuning
  become: true
  npuops.cluster.htcondor_tuning:
    state: absent
