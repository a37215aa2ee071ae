---
- name: Remove the slots and restart the startd peacefully
  become: true
  throttle: "{{ __htcondor_slots_batch }}"
  npuops.cluster.htcondor_layout:
    state: absent
    batch: "{{ __htcondor_slots_batch }}"
    wait: "{{ htcondor_slots_wait }}"
  register: __htcondor_slots_result
  check_mode: "{{ not __htcondor_slots_applies | bool or ansible_check_mode }}"
  changed_when: __htcondor_slots_applies | bool and __htcondor_slots_result.changed

- name: Report
  ansible.builtin.import_tasks: report.yml
