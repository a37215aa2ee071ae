---
master_tuning_flags: {}
master_tuning_resources: {}
master_tuning_controller_manager_flags: {}
master_tuning_controller_manager_resources: {}
master_tuning_scheduler_flags: {}
master_tuning_scheduler_resources: {}
