---
galaxy_info:
  author: npuops.cluster contributors
  description: Tune the Kubernetes API server for the cluster's size
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
