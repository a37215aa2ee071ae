---
- name: Show the slots
  ansible.builtin.debug:
    msg: "{{ __htcondor_slots_result.plan + [__htcondor_slots_result.msg] }}"
  when:
    - ansible_check_mode or __htcondor_slots_result.changed or __htcondor_slots_result.status | default('live') != 'live'
    # After a preview that finds a change, the real pass shows them.
    - __npuops_previews is undefined or not __htcondor_slots_result.outcome.changed | default(true)
