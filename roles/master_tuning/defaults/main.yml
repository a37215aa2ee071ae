---
master_tuning_flags: {}
master_tuning_resources: {}
