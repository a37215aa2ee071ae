---
galaxy_info:
  author: npuops.cluster contributors
  description: Diagnose and tune the negotiator and schedds of an HTCondor pool
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
