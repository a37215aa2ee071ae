---
# A host that fails here is reported with the others, and must stay in the run for its Node to be labelled.
- name: Read the NPUs
  npuops.cluster.npu_detect:
    npu_smi: "{{ worker_labels_npu_smi }}"
    sysfs_root: "{{ worker_labels_sysfs_root }}"
    timeout: "{{ worker_labels_npu_smi_timeout }}"
    brief: true
  become: true
  timeout: "{{ 2 * worker_labels_npu_smi_timeout | int + 120 }}"
  register: __worker_labels_probe
  ignore_errors: true
  ignore_unreachable: true
