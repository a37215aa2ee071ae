---
# A small mixed cluster. Copy it, put in your own hosts, and preview:
#
#   ansible-playbook site.yml -i my-cluster.yml --check --diff
#
# docs/inventory.md lists the product groups and the variables.
all:
  vars:
    # Any user who may use sudo will do.
    ansible_user: root
    # Without this, a master's admin.conf is used, and held only in memory.
    # npuops_kubeconfig: ~/clusters/ascend.conf

  children:
    master:
      hosts:
        master1:
          ansible_host: 192.0.2.10

    # A host in a product group is a worker, and its hardware is checked against the group.
    atlas_800t_a2:
      hosts:
        train1:
          ansible_host: 192.0.2.21
        train2:
          ansible_host: 192.0.2.22

    atlas_800i_a2:
      hosts:
        infer1:
          ansible_host: 192.0.2.31
          # Needed only if neither the name nor the address leads to the Node.
          npuops_node_name: k8s-infer-01

    # A master may be a worker too.
    atlas_310p:
      hosts:
        master1:

    # A worker in no product group is detected. survey.yml suggests its group.
    worker:
      hosts:
        new1:
          ansible_host: 192.0.2.41
