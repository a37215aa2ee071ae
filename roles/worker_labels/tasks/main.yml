---
# As detect.yml, for a play whose hosts we did not choose: a worker reads its own NPUs if it must,
# and a play with no cluster host reads every worker's.
- name: Read the NPUs
  npuops.cluster.npu_detect:
    npu_smi: "{{ hostvars[item].worker_labels_npu_smi | default(worker_labels_npu_smi) }}"
    sysfs_root: "{{ hostvars[item].worker_labels_sysfs_root | default(worker_labels_sysfs_root) }}"
    timeout: "{{ hostvars[item].worker_labels_npu_smi_timeout | default(worker_labels_npu_smi_timeout) }}"
  loop: "{{ query('npuops.cluster.targets', 'probes') }}"
  delegate_to: "{{ item }}"
  delegate_facts: true
  become: true
  timeout: "{{ 2 * worker_labels_npu_smi_timeout | int + 120 }}"
  register: __worker_labels_probe
  ignore_errors: true
  ignore_unreachable: true
  tags: worker_labels

- name: Label the Nodes
  ansible.builtin.import_tasks: label.yml
  tags: worker_labels
