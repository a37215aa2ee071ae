---
- name: Tune etcd for 10,000 cards, with one flag of our own
  hosts: master
  gather_facts: false
  vars:
    npuops_cards: 10000
    etcd_tuning_flags:
      max-wals: 6
  roles:
    - npuops.cluster.etcd_tuning
