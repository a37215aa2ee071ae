import tarfile

import pytest

from tests.lab import downloads, packaging
from tests.lab.ansible import Controller

# What people keep in a clone, and may keep in any of its directories.
PRIVATE = """
    kubeconfig kubeconfig.yml kubeconfig.yaml kube.config config admin.conf super-admin.conf .kube/config
    inventory.yml inventory.ini inventory_file inventory/prod.yml inventories/prod/hosts hosts hosts.yml hosts.ini
    prod production.yml my-cluster.yml cluster.yml masters.yml workers.yml site-hosts.yml playbook.yml vars.yml
    group_vars/all.yml host_vars/master1.yml vault.yml secrets.yml .vault_pass .env id_rsa client.key ca.crt tls.pem
    snapshot.db ansible.log notes.txt site.yml.bak reports/verify.html __pycache__/x.pyc
"""


@pytest.mark.parametrize("core", ["oldest-core", "newest-core"])
def test_the_tarball_holds_the_collection_and_nothing_else(core, tmp_path):
    clone = packaging.clone(tmp_path / "clone", leave_out=("tests/",))
    for directory in {clone, *((clone / name).parent for name in packaging.files() if name.count("/") < 4)}:
        for name in PRIVATE.split():
            path = directory / name
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("private")

    with tarfile.open(packaging.build(Controller(bin=downloads.virtualenv(core)), clone, tmp_path)) as tarball:
        packed = {member.name for member in tarball if not member.isdir()} - {"MANIFEST.json", "FILES.json"}
    shipped = {name for name in packaging.files() if name.startswith(packaging.SHIPPED)}
    assert not shipped - packed, "galaxy.yml's build_ignore must let these through"
    assert not packed - shipped, "galaxy.yml's build_ignore must keep these out"
