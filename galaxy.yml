---
namespace: npuops
name: cluster
version: 1.0.0
readme: README.md
authors:
  - The npuops.cluster maintainers
description: Prepare Huawei Ascend NPU clusters, on Kubernetes or HTCondor, for large-scale training
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, kubernetes, etcd, ascend, htcondor]
# Galaxy wants this key. Fill it in when you publish.
repository: ""
dependencies: {}

# The build does not read .gitignore, and its list of what to include needs a library beyond ansible-core. So these
# patterns say "everything but ours", to keep out the kubeconfigs and inventories that people leave in a clone.
# A run of lines spells our names, one position a line: "?[!ab]*" drops a name whose second letter is not a or b.
# A new name may need its letters added; tests/integration/packaging says when.
build_ignore:
  # The top: CHANGELOG.md, LICENSE, README.md, docs, meta, playbooks, plugins and roles.
  - "[!CLRdmpr]*"
  - "?[!EHIelo]*"
  - "??[!ACacltu]*"
  - "???[!DENaegsy]*"
  - "????[!/GMNbis]*"
  - "playbook[!s]*"
  - "playbooks[!/]*"
  - "plugins[!/]*"
  - "roles[!/]*"
  # docs: *.md and *.png.
  - "docs/*[!dg]"
  - "docs/*[!mn]?"
  - "docs/*.[!mp]*"
  - "docs/*/*"
  # meta and playbooks: our names.
  - "meta/[!er]*"
  - "meta/?[!eux]*"
  - "meta/??[!en-]*"
  - "playbooks/[!cdhmprsvw]*"
  - "playbooks/?[!aeiortu]*"
  - "playbooks/??[!ceimnrtv]*"
  - "playbooks/???[!efikmnotv]*"
  - "playbooks/????[!.aceflnrt]*"
  - "playbooks/?????[!adiorty]*"
  - "playbooks/??????[!._gilmoy]*"
  - "playbooks/???????[!._hlnry]*"
  - "playbooks/*[!l]"
  # plugins: our directories, and *.py and *.css in them.
  - "plugins/[!adlmp]*"
  - "plugins/?[!clo]*"
  - "plugins/??[!cdotu]*"
  - "plugins/???[!_giku]*"
  - "plugins/*.*[!sy]"
  - "plugins/*.[!cp]*"
  - "plugins/*/*/*[!ps]?"
  - "plugins/*/*/*[!sy]"
  - "plugins/[!mp]*/*[!p]?"
  - "plugins/modules/*[!p]?"
  - "plugins/*_utils/[!acehiklnqstv]*"
  - "plugins/*_utils/?[!aceinoprtu]*"
  - "plugins/*_utils/??[!abclmnrtuvxz]*"
  - "plugins/*_utils/???[!/acdegimnot]*"
  - "plugins/*_utils/????[!./aefilnoprst]*"
  # roles: our names, and our names inside them.
  - "roles/[!cehmvw]*"
  - "roles/?[!aot]*"
  - "roles/??[!clnrs]*"
  - "roles/???[!cdkot]*"
  - "roles/????[!_aenr]*"
  - "roles/*/[!Radklmrtv]*"
  - "roles/*/?[!Eaeru]*"
  - "roles/*/??[!Abfgiprstv]*"
  - "roles/*/???[!Daeknosu]*"
  - "roles/*/????[!./Maclmrstu]*"
  - "roles/*/?????[!./Eadelmty]*"
  - "roles/*/*/*[!l]"
  - "roles/*/*/*/*"
  # Common names that are spelt too much like ours.
  - "*/inventory_file"
  - "*/vars[!/]*"
