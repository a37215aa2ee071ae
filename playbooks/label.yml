---
# Needs detect.yml earlier in the same run.
- name: Label the Nodes
  hosts: "{{ query('npuops.cluster.targets', 'coordinator') }}"
  gather_facts: false
  tags: worker_labels
  tasks:
    - name: Label the Nodes
      ansible.builtin.import_role:
        name: npuops.cluster.worker_labels
        tasks_from: label
      vars:
        __worker_labels_scope: inventory
