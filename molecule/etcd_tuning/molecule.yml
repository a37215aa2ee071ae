---
scenario:
  name: etcd_tuning
