---
argument_specs:
  main:
    short_description: Size the Ascend Operator and ClusterD for the cluster
    description:
      - Changes the flags, requests and limits of each Deployment, only where the new pod can start without preemption.
      - Waits until the new pod has stayed up, and otherwise restores the previous spec.
    options: &options
      npuops_kubeconfig:
        description: A kubeconfig on the controller. By default a master's C(admin.conf), held in memory.
        type: path
      npuops_cards:
        description: The cluster's size in NPU cards. By default 8 for each worker in the inventory.
        type: int
      npuops_reserve:
        description:
          - The C(cpu) and C(memory) to keep free on each master.
          - By default a tenth of the master, or what the site's own pods there need if that is more.
        type: dict
      npuops_allow_restart:
        description: With V(false), only changes that restart nothing are made, and the rest are listed.
        type: bool
        default: true
      mindcluster_sizing_namespace:
        description: Where the Ascend Operator and ClusterD are deployed.
        type: str
        default: mindx-dl
      mindcluster_sizing_operator_flags:
        description: Flags of the operator, by name without dashes. They replace computed values; null removes one.
        type: dict
        default: {}
      mindcluster_sizing_operator_resources:
        description: Requests and limits of the operator, as in a container. They replace computed values; null removes one.
        type: dict
        default: {}
      mindcluster_sizing_clusterd_flags:
        description: The same as O(mindcluster_sizing_operator_flags), for ClusterD.
        type: dict
        default: {}
      mindcluster_sizing_clusterd_resources:
        description: The same as O(mindcluster_sizing_operator_resources), for ClusterD.
        type: dict
        default: {}
      mindcluster_sizing_wait:
        description: Wait for the rollout, and undo one that fails. With V(false) its status is not read, before or after.
        type: bool
        default: true
      mindcluster_sizing_timeout:
        description: Seconds that a rollout may take, the old pod's shutdown included. A probe pod gets as long.
        type: int
        default: 300
      mindcluster_sizing_stable_seconds:
        description: Seconds that the new pod must run without a restart.
        type: int
        default: 30
  revert:
    short_description: Give both the flags, requests and limits that they had before this role first changed them
    description: It goes by the same checks and the same rollout as the sizing. What others changed since stays.
    options: *options
