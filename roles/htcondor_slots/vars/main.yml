---
__htcondor_slots_hosts: "{{ groups['htcondor_execute'] | default(ansible_play_hosts_all) | length }}"
__htcondor_slots_batch: "{{ htcondor_slots_batch | int or __htcondor_slots_hosts | int // 10 or 1 }}"
# New slots need a restart of the startd.
__htcondor_slots_applies: "{{ __npuops_previews is undefined and npuops_allow_restart | default(true) | bool }}"
