---
volcano_sizing_namespace: volcano-system
volcano_sizing_scheduler_flags: {}
volcano_sizing_scheduler_resources: {}
volcano_sizing_controllers_flags: {}
volcano_sizing_controllers_resources: {}
volcano_sizing_admission_flags: {}
volcano_sizing_admission_resources: {}
volcano_sizing_wait: true
volcano_sizing_timeout: 300
volcano_sizing_stable_seconds: 30
