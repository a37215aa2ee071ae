---
galaxy_info:
  author: npuops.cluster contributors
  description: Restore every member of etcd from one snapshot, or else put the old data back
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
