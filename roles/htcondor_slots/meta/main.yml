---
galaxy_info:
  author: npuops.cluster contributors
  description: One HTCondor slot per NUMA node, with its CPUs, memory, GPUs and NPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
