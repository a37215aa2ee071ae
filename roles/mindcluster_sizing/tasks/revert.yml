---
- name: Give the Ascend Operator and ClusterD their original flags and size
  npuops.cluster.deployment_sizing:
    roles: [mindcluster_sizing]
    state: original
  tags: [mindcluster_sizing]
