---
- name: Read the NUMA layout
  become: true
  npuops.cluster.numa_facts:
    sysfs_root: "{{ htcondor_slots_sysfs_root }}"
    npu_smi: "{{ htcondor_slots_npu_smi or omit }}"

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

- name: Report
  ansible.builtin.import_tasks: report.yml
