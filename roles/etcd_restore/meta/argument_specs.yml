---
argument_specs:
  main:
    short_description: Restore every member of etcd from one snapshot, or else put the old data back
    description:
      - The play must have every master and every etcd host.
    options:
      etcd_restore_snapshot:
        description: The snapshot's file, on the controller or else on a master or etcd host. It must be set.
        type: path
      etcd_restore_confirm:
        description: The cluster's name, which C(--check) shows, or etcd's cluster ID in hexadecimal.
        type: str
      etcd_restore_unit:
        description: The systemd unit of etcd, on a host where it is no static pod.
        type: str
        default: etcd
      etcd_restore_leave_out:
        description: The names of members whose hosts are gone for good.
        type: list
        elements: str
        default: []
      npuops_start_timeout:
        description: Seconds that a new process that is still alive may take to get ready.
        type: int
        default: 600
      npuops_manifest_dir:
        description: Where the kubelet reads static pods.
        type: str
        default: /etc/kubernetes/manifests
      npuops_state_dir:
        description: Where each host notes a restore that is under way.
        type: str
        default: /var/lib/npuops
