---
- name: Back up etcd
  become: true
  any_errors_fatal: true
  block:
    - name: Read each host's keys
      npuops.cluster.etcd_backup: {step: read}

    - name: Take a snapshot on one host, fetch it and verify it
      npuops.cluster.etcd_backup: {step: take}
