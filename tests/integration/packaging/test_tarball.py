import tarfile

import pytest

from tests.lab import packaging
from tests.lab.ansible import Controller

# What people keep at the top of a clone.
AT_THE_TOP = """
    kubeconfig.yml kubeconfig.yaml kube.config config inventory.yml inventory.ini inventory_file hosts hosts.yml
    hosts.ini prod production.yml my-cluster.yml cluster.yml Cluster.yml masters.yml members.yml workers.yml dev
    docker-hosts.yml root-kubeconfig.yaml rke2.yaml site-hosts.yml plan.yml playbook.yml playbooks.tar plugins.yml
    README.kubeconfig.md LICENSE.yml dogs mesh docs-old/hosts roles_backup/hosts roles.yml
    docs.zip vars.yml vault.yml secrets.yml id_rsa deploy_key notes.txt
"""
# And what they may leave in any of its directories.
ANYWHERE = """
    kubeconfig prod.kubeconfig admin.conf super-admin.conf .kube/config inventory/prod.yml inventories/prod/hosts
    group_vars/all.yml group_vars/master/vault.yml
    host_vars/master1.yml .vault_pass .env client.key ca.crt tls.pem snapshot.db ansible.log
    site.yml.bak reports/verify.html __pycache__/x.pyc
"""
NEW = """
    playbooks/upgrade.yml playbooks/tasks/join.yml roles/zoning/tasks/main.yml roles/zoning/templates/zone.conf.j2
    roles/zoning/files/zones.json plugins/filter/zones.py plugins/inventory/zones.py plugins/modules/zone_info.py
    plugins/plugin_utils/zones/kubeconfig.py docs/zones.md docs/images/zones.svg meta/extensions.yml
"""
LINKS = ("playbooks/group_vars", "playbooks/host_vars")


@pytest.fixture
def clone(tmp_path):
    return packaging.clone(tmp_path / "clone", leave_out=("tests/", *LINKS))


def write(directory, names):
    for path in (directory / name for name in names.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text")


def packed(clone):
    with tarfile.open(packaging.build(Controller(), clone, clone.parent)) as tarball:
        return {member.name for member in tarball if not member.isdir()} - {"MANIFEST.json", "FILES.json"}


def shipped():
    return {name for name in packaging.files() if name.startswith(packaging.SHIPPED) and not name.startswith(LINKS)}


def test_the_tarball_holds_the_collection_with_its_new_files_and_nothing_else(clone):
    write(clone, AT_THE_TOP)
    for directory in ("", "docs", "playbooks", "roles/etcd_tuning"):
        write(clone / directory, ANYWHERE)
    write(clone, NEW)
    assert packed(clone) == shipped() | set(NEW.split())


def test_links_to_the_clones_variables_stay_out_whether_they_lead_anywhere_or_not(clone):
    write(clone, "group_vars/all.yml")
    for link in (clone / name for name in LINKS):
        link.symlink_to(f"../{link.name}")
    assert packed(clone) == shipped()
