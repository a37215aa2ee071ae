---
argument_specs:
  main:
    short_description: Tune the API server, the controller manager and the scheduler for the cluster's size
    description:
      - Restarts one master at a time, proves each change on the running process, and otherwise restores the old manifest.
    options: &options
      master_tuning_flags:
        description: Flags of the API server, by name without dashes. They replace computed values; null removes one.
        type: dict
        default: {}
      master_tuning_resources:
        description: Requests and limits of the API server, as in a container. They replace computed values; null removes one.
        type: dict
        default: {}
      master_tuning_controller_manager_flags:
        description: The same as O(master_tuning_flags), for kube-controller-manager.
        type: dict
        default: {}
      master_tuning_controller_manager_resources:
        description: The same as O(master_tuning_resources), for kube-controller-manager.
        type: dict
        default: {}
      master_tuning_scheduler_flags:
        description: The same as O(master_tuning_flags), for kube-scheduler.
        type: dict
        default: {}
      master_tuning_scheduler_resources:
        description: The same as O(master_tuning_resources), for kube-scheduler.
        type: dict
        default: {}
      npuops_reserve:
        description:
          - The C(cpu) and C(memory) to keep free on each master.
          - By default a tenth of the master, or what the site's own pods there need if that is more.
        type: dict
      npuops_allow_restart:
        description: With V(false), only changes that restart nothing are made, and the rest are listed.
        type: bool
        default: true
      npuops_plan:
        description: Where C(plan.yml) writes the plan. With it set, C(site.yml) applies exactly that plan, or nothing.
        type: path
      npuops_kubeconfig:
        description: A kubeconfig on the controller. By default a master's C(admin.conf), held in memory.
        type: path
      npuops_cards:
        description: The cluster's size in NPU cards. By default 8 for each worker in the inventory.
        type: int
      npuops_settle_seconds:
        description: The pause between masters, for watchers to reconnect. The new processes are watched meanwhile, for at least 10 s.
        type: int
        default: 60
      npuops_start_timeout:
        description: Seconds that a new process that is still alive may take to get ready.
        type: int
        default: 600
      npuops_manifest_dir:
        description: Where the kubelet reads static pods.
        type: str
        default: /etc/kubernetes/manifests
      npuops_state_dir:
        description: Where each host keeps its manifest backups and the original values.
        type: str
        default: /var/lib/npuops
      npuops_kubeadm_patches_dir:
        description: Where the patches go that keep the requests through C(kubeadm upgrade).
        type: str
        default: /etc/kubernetes/patches
  revert:
    short_description: Give the three components the flags and requests that they had before this collection first changed them
    description: It goes by the same checks and the same roll as the tuning. What others changed since stays.
    options: *options
