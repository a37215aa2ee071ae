---
namespace: npuops
name: cluster
version: 1.0.0
readme: README.md
authors:
  - The npuops.cluster maintainers
description: Prepare Huawei Ascend NPU clusters, on Kubernetes or HTCondor, for large-scale training
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, kubernetes, etcd, ascend, htcondor]
dependencies: {}
