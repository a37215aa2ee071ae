---
argument_specs:
  main:
    short_description: One HTCondor slot per NUMA node, with its CPUs, memory, GPUs and NPUs
    description: Tries the layout on a scratch startd, writes it, and restarts the startd without evicting a job.
    options:
      htcondor_slots_per:
        description: What each slot covers.
        type: str
        choices: [node, socket]
        default: node
      htcondor_slots_npus:
        description: Whether slots get the Ascend NPUs, as the resource C(NPUs).
        type: bool
        default: true
      htcondor_slots_execute_dirs:
        description: One execute directory for each slot, in slot order. Each must be new or empty.
        type: list
        elements: str
        default: []
      htcondor_slots_batch: &batch
        description: How many hosts restart or drain at a time. V(0) is a tenth of the execute hosts, and at least one.
        type: int
        default: 0
      htcondor_slots_wait: &wait
        description: Seconds to wait for a host's running jobs before its restart is reported as pending.
        type: int
        default: 60
      htcondor_slots_sysfs_root:
        description: The folder that stands for C(/sys).
        type: str
        default: /sys
      htcondor_slots_npu_smi:
        description: The C(npu-smi) program, if it is neither on the path nor where the driver installs it.
        type: str
        default: ""
      npuops_allow_restart: &allow_restart
        description: With V(false), the slots are shown and not changed, as that restarts the startd.
        type: bool
        default: true
  revert:
    short_description: Go back to the site's own slots
    description: Removes the role's file, and restarts the startd without evicting a job.
    options:
      htcondor_slots_batch: *batch
      htcondor_slots_wait: *wait
      npuops_allow_restart: *allow_restart
