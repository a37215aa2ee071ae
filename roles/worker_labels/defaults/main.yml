---
worker_labels_detect: true
worker_labels_force_probe: false
worker_labels_noded: auto
worker_labels_force: false
worker_labels_state: present
worker_labels_sysfs_root: /sys
worker_labels_npu_smi: npu-smi
worker_labels_npu_smi_timeout: 20
