---
argument_specs:
  main:
    short_description: Size Volcano's scheduler, controllers and admission service for the cluster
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
      volcano_sizing_namespace:
        description: Where Volcano is deployed.
        type: str
        default: volcano-system
      volcano_sizing_scheduler_flags:
        description: Flags of the scheduler, by name without dashes. They replace computed values; null removes one.
        type: dict
        default: {}
      volcano_sizing_scheduler_resources:
        description: Requests and limits of the scheduler, as in a container. They replace computed values; null removes one.
        type: dict
        default: {}
      volcano_sizing_controllers_flags:
        description: The same as O(volcano_sizing_scheduler_flags), for the controllers.
        type: dict
        default: {}
      volcano_sizing_controllers_resources:
        description: The same as O(volcano_sizing_scheduler_resources), for the controllers.
        type: dict
        default: {}
      volcano_sizing_admission_flags:
        description: The same as O(volcano_sizing_scheduler_flags), for the admission service.
        type: dict
        default: {}
      volcano_sizing_admission_resources:
        description: The same as O(volcano_sizing_scheduler_resources), for the admission service.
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
    short_description: Give Volcano the flags, requests and limits that it had before this role first changed them
    description: It goes by the same checks and the same rollout as the sizing. What others changed since stays.
    options: *options
