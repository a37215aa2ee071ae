---
- name: Leave labels as a hand might have
  hosts: master
  gather_facts: false
  tasks:
    - name: Mislabel a worker
      ansible.builtin.command:
        cmd: >-
          kubectl --kubeconfig /etc/kubernetes/admin.conf label --overwrite node worker1
          accelerator-type=module server-usage=infer team=vision
      become: true
      changed_when: true
