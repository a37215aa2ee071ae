---
- name: Read the pool's statistics and tune this host's daemons
  become: true
  npuops.cluster.htcondor_tuning:
    round_memory_mb: "{{ htcondor_negotiator_round_memory_mb }}"
    max_idle: "{{ htcondor_negotiator_max_idle }}"
    leave: "{{ htcondor_negotiator_leave }}"
  register: __htcondor_negotiator_result
  changed_when: __npuops_previews is undefined and __htcondor_negotiator_result.changed

- name: Show the limits and the settings
  ansible.builtin.debug:
    msg: "{{ __htcondor_negotiator_result.plan }}"
  # After a preview that finds a change, the real pass shows them.
  when: __npuops_previews is undefined or not __htcondor_negotiator_result.outcome.changed | default(true)
