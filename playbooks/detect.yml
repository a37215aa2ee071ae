---
# Also the play after which Ansible lets the next one's `hosts` see each host's variables.
- name: Check the inventory
  hosts: "{{ query('npuops.cluster.targets', 'coordinator') }}"
  gather_facts: false
  tags: worker_labels
  tasks:
    - name: Check the groups before any host is contacted
      npuops.cluster.inventory_check:
      when: __npuops_summary_follows is undefined

- name: Read the hosts' NPUs and names
  hosts: "{{ query('npuops.cluster.targets', 'detection') }}"
  gather_facts: false
  tags: worker_labels
  tasks:
    - name: Read the NPUs
      ansible.builtin.import_role:
        name: npuops.cluster.worker_labels
        tasks_from: detect
