---
etcd_restore_unit: etcd
etcd_restore_leave_out: []
