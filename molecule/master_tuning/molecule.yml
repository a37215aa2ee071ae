---
scenario:
  name: master_tuning
