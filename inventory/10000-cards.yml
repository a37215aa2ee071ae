---
# 10,000 cards: three masters and 1,250 servers of eight cards each.
# The size is counted from the workers, so no sizing variable is needed.
#
#   ansible-playbook site.yml -i my-cluster.yml --check --diff
#
# If you do not know which server is which product, list them all under `worker` and run survey.yml.
all:
  vars:
    ansible_user: ops
    # Trust the product groups, so that a run contacts no worker and labelling takes seconds.
    # To check the hardware as well, add -e worker_labels_detect=true.
    worker_labels_detect: false

  children:
    # etcd is taken to run on these. If it runs elsewhere, add a group named `etcd`.
    master:
      hosts:
        master[1:3].ascend.example:

    # Nodes may be named in full, as here, or by the part before the first dot.
    atlas_900_a3_superpod:
      # Groups of your own may divide a product, for --limit.
      children:
        pod1:
          hosts:
            a3-[001:048].ascend.example:
        pod2:
          hosts:
            a3-[049:096].ascend.example:

    atlas_800t_a2:
      hosts:
        train-[0001:1024].ascend.example:

    atlas_800i_a2:
      hosts:
        infer-[001:130].ascend.example:
