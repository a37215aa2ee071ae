---
scenario:
  name: volcano_sizing
