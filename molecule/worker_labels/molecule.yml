---
scenario:
  name: worker_labels
  # Not prepare, which molecule remembers and then skips on the next lab.
  test_sequence: [side_effect, converge, idempotence, verify]
