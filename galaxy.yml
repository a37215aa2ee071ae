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

# The build does not read .gitignore, and its list of what to include needs a library beyond ansible-core.
# A new file in docs, meta, playbooks, plugins or roles is packed with no edit here.
build_ignore:
  # The top of a clone, where people keep their own files under any name. "*.yml" would match in our directories too, so
  # these drop what is not shaped like CHANGELOG.md, LICENSE, README.md, docs/, meta/, playbooks/, plugins/ or roles/.
  - "[!CLRdmpr]*"
  - "[CLR][!EHI]*"
  - "[dr][!o]*"
  - "m[!e]*"
  - "p[!l]*"
  - "[dm]???[!/]*"
  - "r????[!/]*"
  - "p??????[!/k]*"
  - "playbook[!s]*"
  - "playbooks[!/]*"
  # In any directory.
  - "*/.*"
  - "*/group_vars"
  - "*/host_vars"
  - "*/inventory/*.yml"
  - "*/inventory/*.ini"
  - "*/inventories"
  - "*/reports"
  - "*kubeconfig"
  - "*admin.conf"
  - "*.key"
  - "*.crt"
  - "*.pem"
  - "*.db"
  - "*.log"
  - "*.bak"
  - "*.orig"
  - "*~"
