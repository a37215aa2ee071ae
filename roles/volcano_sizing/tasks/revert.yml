---
- name: Give Volcano its original flags and size
  npuops.cluster.deployment_sizing:
    roles: [volcano_sizing]
    state: original
  tags: [volcano_sizing]
