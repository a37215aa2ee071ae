---
profile: production
offline: true
exclude_paths:
  - collections/
