---
namespace: npuops
name: cluster
version: 2.0.0
readme: README.md
authors:
  - The npuops.cluster maintainers
description: Prepare Huawei Ascend NPU clusters, on Kubernetes or HTCondor, for large-scale training
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, kubernetes, etcd, ascend, htcondor]
# Galaxy wants this key. Fill it in when you publish.
repository: ""
dependencies: {}

# Only these are packed, so the inventories and kubeconfigs that people keep at the top of a clone are not.
# A new file in one of the five directories needs no edit here. The build needs the Python library distlib.
manifest:
  omit_default_directives: true
  directives:
    - include CHANGELOG.md LICENSE README.md README.zh-CN.md
    - graft docs
    - graft meta
    - graft playbooks
    - graft plugins
    - graft roles
    # What people and tools may leave in those directories.
    - global-exclude /.* *~ *.pyc *.log *.bak *.orig *kubeconfig *admin.conf *.key *.crt *.pem *.db
    - recursive-exclude * group_vars/* group_vars/*/* host_vars/* host_vars/*/* reports/*
    - recursive-exclude * inventory/*.yml inventory/*.ini inventories/* inventories/*/*
    - prune */.*
    - prune */*/.*
