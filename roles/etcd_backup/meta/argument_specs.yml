---
argument_specs:
  main:
    short_description: Store a verified snapshot of etcd, and the cluster's keys, on the controller
    description:
      - It finds etcd as M(npuops.cluster.etcd_maintenance) does, and takes the same C(etcd_maintenance_endpoints) and certificates.
    options:
      etcd_backup_dir:
        description: The directory on the controller. It must be set.
        type: path
      etcd_backup_keep:
        description: How many of this cluster's newest backups stay.
        type: int
        default: 7
      npuops_manifest_dir:
        description: Where the kubelet reads static pods.
        type: str
        default: /etc/kubernetes/manifests
