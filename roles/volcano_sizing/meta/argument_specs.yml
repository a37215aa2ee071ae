---
argument_specs:
  main:
    short_description: Size Volcano's scheduler and controllers for the cluster
    description:
      - Changes the requests and limits of both Deployments, only where the new pod can start without preemption.
      - Waits until the new pod has stayed up, and otherwise restores the previous spec.
    options: &options
      npuops_kubeconfig:
        description: A kubeconfig on the controller. By default a master's C(admin.conf), held in memory.
        type: path
      npuops_cards:
        description: The cluster's size in NPU cards. By default 8 for each worker in the inventory.
        type: int
      volcano_sizing_namespace:
        description: Where Volcano is deployed.
        type: str
        default: volcano-system
      volcano_sizing_scheduler_resources:
        description: Requests and limits of the scheduler, as in a container. They replace computed values; null removes one.
        type: dict
        default: {}
      volcano_sizing_controllers_resources:
        description: The same for the controllers.
        type: dict
        default: {}
      volcano_sizing_wait:
        description: Wait for the rollout, and undo one that fails. With V(false) its status is not read, before or after.
        type: bool
        default: true
      volcano_sizing_timeout:
        description: Seconds that a rollout may take, the old pod's shutdown included. A probe pod gets as long.
        type: int
        default: 300
      volcano_sizing_stable_seconds:
        description: Seconds that the new pod must run without a restart.
        type: int
        default: 30
  revert:
    short_description: Give Volcano the requests and limits that it had before this role first changed them
    description: It goes by the same checks and the same rollout as the sizing. What others changed since stays.
    options: *options
