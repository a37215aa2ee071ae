---
- name: Size Volcano for 10,000 cards
  hosts: master
  gather_facts: false
  vars:
    npuops_cards: 10000
    volcano_sizing_stable_seconds: 3
  roles:
    # Volcano runs only where the masters' label is.
    - npuops.cluster.worker_labels
    - npuops.cluster.volcano_sizing
