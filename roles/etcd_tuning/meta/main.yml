---
galaxy_info:
  author: npuops.cluster contributors
  description: Tune etcd for the cluster's size, and keep it within its quota
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
