---
profile: production
offline: true
# Newer than the releases that ansible-lint lists.
supported_ansible_also: ["2.22"]
exclude_paths:
  - collections/
