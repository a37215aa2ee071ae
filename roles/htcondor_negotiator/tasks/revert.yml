---
- name: Remove the tuning
  become: true
  npuops.cluster.htcondor_tuning:
    state: absent
  register: __htcondor_negotiator_result
