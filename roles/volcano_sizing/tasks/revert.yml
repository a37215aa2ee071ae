---
- name: Give Volcano its original size
  npuops.cluster.volcano_resize:
    state: original
  tags: [volcano_sizing]
