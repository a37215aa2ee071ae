---
- name: Label the Nodes
  npuops.cluster.node_labels:
    scope: "{{ __worker_labels_scope | default('play') }}"
  register: __worker_labels_result

# A task of its own, because Ansible shows no diff and counts no change for a task that fails.
- name: List the hosts that need attention
  ansible.builtin.fail:
    msg: "Needs attention:\n{{ __worker_labels_result.problems | join('\n') }}"
  when:
    - __npuops_summary_follows is undefined
    - __worker_labels_result.problems | default([]) | length > 0
