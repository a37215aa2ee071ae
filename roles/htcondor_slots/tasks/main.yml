---
- name: Read the NUMA layout
  become: true
  npuops.cluster.numa_facts:
    sysfs_root: "{{ htcondor_slots_sysfs_root }}"
    npu_smi: "{{ htcondor_slots_npu_smi or omit }}"
  register: __htcondor_slots_numa

- name: Try the slots, write them and restart the startd peacefully
  become: true
  throttle: "{{ __htcondor_slots_batch }}"
  npuops.cluster.htcondor_layout:
    numa: "{{ ansible_facts.numa }}"
    per: "{{ htcondor_slots_per }}"
    npus: "{{ htcondor_slots_npus }}"
    execute_dirs: "{{ htcondor_slots_execute_dirs }}"
    batch: "{{ __htcondor_slots_batch }}"
    wait: "{{ htcondor_slots_wait }}"
  register: __htcondor_slots_result
  check_mode: "{{ not __htcondor_slots_applies | bool or ansible_check_mode }}"
  changed_when: __htcondor_slots_applies | bool and __htcondor_slots_result.changed
  when: __htcondor_slots_numa.ansible_facts.numa is defined

- name: Report
  ansible.builtin.import_tasks: report.yml
