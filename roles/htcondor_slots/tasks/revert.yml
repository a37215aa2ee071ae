---
- name: Remove the slots and restart the startd peacefully
  become: true
  throttle: "{{ __htcondor_slots_batch }}"
  npuops.cluster.htcondor_layout:
    state: absent
    batch: "{{ __htcondor_slots_batch }}"
    wait: "{{ htcondor_slots_wait }}"
  register: __htcondor_slots_result

- name: Report
  ansible.builtin.import_tasks: report.yml
