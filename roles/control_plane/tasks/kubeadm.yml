---
- name: Make the directory for kubeadm's patches
  become: true
  ansible.builtin.file:
    path: "{{ __control_plane_plan.kubeadm.write[inventory_hostname] | first | dirname }}"
    state: directory
    mode: go-w
  when: __control_plane_plan.kubeadm.write.get(inventory_hostname, {}) != {}

- name: Keep the requests in patches for kubeadm
  become: true
  ansible.builtin.copy:
    dest: "{{ item.key }}"
    content: "{{ item.value }}"
    mode: "0600"
  loop: "{{ __control_plane_plan.kubeadm.write.get(inventory_hostname, {}) | dict2items }}"
  loop_control:
    label: "{{ item.key }}"

- name: Remove our patches for kubeadm
  become: true
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ __control_plane_plan.kubeadm.remove.get(inventory_hostname, []) }}"

- name: Keep the flags in kubeadm's configuration
  npuops.cluster.kubeadm_flags:
    extra_args: "{{ __control_plane_plan.kubeadm.extra_args }}"
    restore: "{{ __control_plane_plan.kubeadm.restore }}"
    keep: "{{ __control_plane_plan.kubeadm.keep }}"
    reverted_nodes: "{{ __control_plane_plan.kubeadm.reverted_nodes }}"
  when:
    - __control_plane_plan.is_last_batch
    - __control_plane_plan.kubeadm.extra_args != {} or control_plane_revert | bool and __control_plane_may_restart | bool
