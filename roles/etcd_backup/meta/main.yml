---
galaxy_info:
  author: npuops.cluster contributors
  description: Store a verified snapshot of etcd, and the cluster's keys, on the controller
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
