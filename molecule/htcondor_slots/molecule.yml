---
# python -m tests.lab.htcondor_scenario 25 molecule test -s htcondor_slots
verifier:
  options:
    sudo: false
    hosts: local://
