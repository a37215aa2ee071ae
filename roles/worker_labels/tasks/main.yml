---
# As detect.yml, for a play whose hosts we did not choose: a worker reads its own NPUs if it must,
# and a play with no cluster host reads every worker's.
- name: Choose the hosts to read
  npuops.cluster.probe_plan:
  run_once: true # noqa: run-once[task] It runs once in any case; this gives every host the result.
  register: __worker_labels_plan
  tags: worker_labels

- name: Read the NPUs
  npuops.cluster.npu_detect:
    npu_smi: "{{ item.npu_smi }}"
    sysfs_root: "{{ item.sysfs_root }}"
    timeout: "{{ item.timeout }}"
    brief: true
  loop: "{{ __worker_labels_plan.readers[inventory_hostname] | default([]) }}"
  loop_control:
    label: "{{ item.host }}"
  delegate_to: "{{ item.host }}"
  delegate_facts: true
  become: true
  timeout: "{{ 2 * item.timeout + 120 }}"
  register: __worker_labels_probe
  ignore_errors: true
  ignore_unreachable: true
  tags: worker_labels

- name: Label the Nodes
  ansible.builtin.import_tasks: label.yml
  tags: worker_labels
