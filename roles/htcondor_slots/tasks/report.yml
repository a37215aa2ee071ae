---
- name: Show the slots
  ansible.builtin.debug:
    msg: "{{ __htcondor_slots_result.plan + [__htcondor_slots_result.msg] }}"
  when: ansible_check_mode or __htcondor_slots_result.changed or __htcondor_slots_result.status != 'live'
