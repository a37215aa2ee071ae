---
- name: Read the pool's statistics and tune this host's daemons
  become: true
  npuops.cluster.htcondor_tuning:
    round_memory_mb: "{{ htcondor_negotiator_round_memory_mb }}"
    max_idle: "{{ htcondor_negotiator_max_idle }}"
    leave: "{{ htcondor_negotiator_leave }}"
  register: __htcondor_negotiator_result

- name: Show the limits and the settings
  ansible.builtin.debug:
    msg: "{{ __htcondor_negotiator_result.plan }}"
