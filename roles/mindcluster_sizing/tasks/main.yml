---
- name: Size the Ascend Operator and ClusterD
  npuops.cluster.deployment_sizing:
    roles: [mindcluster_sizing]
    state: planned
  tags: [mindcluster_sizing]
