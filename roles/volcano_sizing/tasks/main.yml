---
- name: Size Volcano
  npuops.cluster.deployment_sizing:
    roles: [volcano_sizing]
    state: planned
  tags: [volcano_sizing]
