---
argument_specs:
  main:
    short_description: Tune etcd and the API server together, with one outage for each master
    description:
      - The roll behind C(npuops.cluster.master_tuning) and C(npuops.cluster.etcd_tuning), whose variables it reads.
    options:
      control_plane_components:
        description: What to tune.
        type: list
        elements: str
        choices: [etcd, kube-apiserver, kube-controller-manager, kube-scheduler]
        required: true
      control_plane_revert:
        description: Go back to the recorded originals instead.
        type: bool
        default: false
