---
galaxy_info:
  author: npuops.cluster contributors
  description: The roll that master_tuning and etcd_tuning share
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
