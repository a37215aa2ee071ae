---
- name: Size Volcano
  npuops.cluster.volcano_resize:
    state: planned
  tags: [volcano_sizing]
