---
# What every scenario shares. Run one with: python -m tests.lab run -- molecule test -s worker_labels
prerun: false
dependency:
  name: galaxy
  enabled: false
driver:
  name: default
  options:
    managed: false
provisioner:
  name: ansible
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
  config_options:
    defaults:
      host_key_checking: true
      callback_result_format: yaml
    ssh_connection:
      pipelining: true
      # With a path here, testinfra shares its SSH connections between labs, whose addresses are the same.
      control_path: ""
  inventory:
    links:
      hosts: ${NPUOPS_INVENTORY}
verifier:
  name: testinfra
  options:
    ansible-inventory: ${NPUOPS_INVENTORY}
    sudo: true
scenario:
  test_sequence: [converge, idempotence, verify]
