---
- name: Build the new data beside the old
  npuops.cluster.etcd_restore: {step: prepare}

- name: Stop the control plane
  npuops.cluster.etcd_restore: {step: stop}

- name: Put the new data in place
  npuops.cluster.etcd_restore: {step: swap}

- name: Start etcd
  npuops.cluster.etcd_restore: {step: start}

- name: Wait for each member to serve the snapshot
  npuops.cluster.etcd_restore: {step: prove}

- name: Prove a write
  npuops.cluster.etcd_restore: {step: write}

- name: Start the API servers and controllers
  npuops.cluster.etcd_restore: {step: open}

# The way back, if the restored cluster does not serve.
- name: Stop the restored cluster
  npuops.cluster.etcd_restore: {step: halt}

- name: Put the old data back
  npuops.cluster.etcd_restore: {step: put_back}

- name: Start etcd on the old data
  npuops.cluster.etcd_restore: {step: start_old}

- name: Wait for each member to serve the old data
  npuops.cluster.etcd_restore: {step: prove_old}
