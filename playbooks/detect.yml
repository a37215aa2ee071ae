---
- name: Choose the hosts to read
  hosts: "{{ query('npuops.cluster.targets', 'coordinator') }}"
  gather_facts: false
  tags: worker_labels
  tasks:
    - name: Find the hosts that are new or have changed
      npuops.cluster.probe_plan:
        scope: inventory
        health: "{{ __worker_labels_health | default(false) }}"
      register: __worker_labels_plan

- name: Read the hosts' NPUs and names
  hosts: "{{ query('npuops.cluster.targets', 'detection') }}"
  gather_facts: false
  tags: worker_labels
  tasks:
    - name: Read the NPUs
      ansible.builtin.import_role:
        name: npuops.cluster.worker_labels
        tasks_from: detect
