---
scenario:
  name: worker_labels
  test_sequence: [prepare, converge, idempotence, verify]
