---
- name: Use the role in a play of one's own
  hosts: htcondor_manager
  gather_facts: false
  roles:
    - role: npuops.cluster.htcondor_negotiator
      htcondor_negotiator_round_memory_mb: 512
      htcondor_negotiator_max_idle: 5
