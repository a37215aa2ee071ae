---
htcondor_slots_per: node
htcondor_slots_npus: true
htcondor_slots_execute_dirs: []
htcondor_slots_batch: 0
htcondor_slots_wait: 60
htcondor_slots_sysfs_root: /sys
htcondor_slots_npu_smi: ""
