---
- name: Label the Nodes
  npuops.cluster.node_labels:
    scope: "{{ __worker_labels_scope | default('play') }}"

# A task of its own, because Ansible shows no diff and counts no change for a task that fails.
- name: List the hosts that need attention
  ansible.builtin.fail:
    msg: "Needs attention:\n{{ ansible_facts.npuops_outcome_worker_labels.problems | join('\n') }}"
  when:
    - "'npuops_summary_follows' not in ansible_facts"
    - ansible_facts.npuops_outcome_worker_labels.problems | default([]) | length > 0
