---
etcd_backup_keep: 7
