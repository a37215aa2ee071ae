---
- name: Tune the API server for 10,000 cards, with one flag of our own
  hosts: master
  gather_facts: false
  vars:
    npuops_cards: 10000
    master_tuning_flags:
      event-ttl: 2h
  roles:
    - npuops.cluster.master_tuning
