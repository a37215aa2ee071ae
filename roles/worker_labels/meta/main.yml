---
galaxy_info:
  author: npuops.cluster contributors
  description: Give masters and NPU workers the Node labels that MindCluster needs
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
