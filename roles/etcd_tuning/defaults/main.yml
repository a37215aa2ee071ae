---
etcd_tuning_flags: {}
etcd_tuning_resources: {}
etcd_tuning_defrag: auto
etcd_tuning_snapshot_dir: /var/lib/npuops/snapshots
