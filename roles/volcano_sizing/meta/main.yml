---
galaxy_info:
  author: npuops.cluster contributors
  description: Size Volcano's scheduler, controllers and admission service for the cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
