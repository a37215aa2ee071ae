---
argument_specs:
  main:
    short_description: Give masters and NPU workers the Node labels that MindCluster needs
    description:
      - Reads each worker's NPUs, checks them against its product group, and patches only the Nodes that differ.
      - It labels the play's hosts. A play with no master or worker, such as one on C(localhost), labels them all.
      - All variables but C(npuops_kubeconfig) may differ by host or group.
    options:
      npuops_kubeconfig:
        description: A kubeconfig on the controller. By default a master's C(admin.conf), held in memory.
        type: path
      npuops_node_name:
        description: The name of a host's Node. By default it is matched by inventory name, host name or address.
        type: str
      npuops_mindcluster_version:
        description:
          - The MindCluster release whose label table applies, such as V(7.1.RC1) or V(26.0.0).
          - By default it is read from the device plugin's image, and is 7.x when none is deployed.
        type: str
      worker_labels_detect:
        description: Check declared products against the hardware. With V(false) no such host is contacted.
        type: bool
        default: true
      worker_labels_force_probe:
        description: Probe a worker even if its Node shows no change since the last probe.
        type: bool
        default: false
      worker_labels_noded:
        description:
          - V(true) sets C(nodeDEnable=on) and V(false) removes it.
          - V(auto) sets it if NodeD is deployed, and otherwise leaves it alone.
        type: raw
        default: auto
      worker_labels_force:
        description: Change or remove a label even if a pod on that Node selects on it, and so could not restart.
        type: bool
        default: false
      worker_labels_extra:
        description: Your own labels, such as rack and pool. One that this role set is removed when it is no longer here.
        type: dict
      worker_labels_taints:
        description:
          - Your own taints, each as C(key=value:Effect). One that this role set is removed when it is no longer here.
          - A C(NoExecute) taint that would evict a pod is refused.
        type: list
        elements: str
      worker_labels_state:
        description: V(absent) retires a worker. It removes the labels and taints that this role sets, and contacts no such host.
        type: str
        choices: [present, absent]
        default: present
      worker_labels_sysfs_root:
        description: The folder that stands for C(/sys) on the host.
        type: str
        default: /sys
      worker_labels_npu_smi:
        description: The C(npu-smi) program on the host, by path or by name.
        type: str
        default: npu-smi
      worker_labels_npu_smi_timeout:
        description: Seconds that each C(npu-smi) call may take.
        type: int
        default: 20
