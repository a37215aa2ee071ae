---
- name: Start the API servers and controllers on the old data
  npuops.cluster.etcd_restore: {step: open_old}

- name: Clean up
  npuops.cluster.etcd_restore: {step: finish}
