import base64
import codecs
import json
import sys
import time

import pytest
import yaml
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._kube.kubeconfig import parse_kubeconfig, read_kubeconfig

SECRET = "s3cr3t-value"


def kubeconfig(user=None, server="https://192.0.2.1:6443", **more):
    return {
        "clusters": [{"name": "prod", "cluster": {"server": server}}],
        "users": [{"name": "admin", "user": user or {"token": SECRET}}],
        "contexts": [{"name": "here", "context": {"cluster": "prod", "user": "admin"}}],
        "current-context": "here",
        **more,
    }


def read(tmp_path, content):
    path = tmp_path / "config"
    path.write_bytes(content if isinstance(content, bytes) else yaml.safe_dump(content).encode())
    return read_kubeconfig(str(path))


CLEAN = yaml.safe_dump(kubeconfig())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),  # PowerShell's `>`
        json.dumps(kubeconfig(), indent=2).encode(),
        json.dumps(kubeconfig(), indent="\t").encode(),
        f"---\n{CLEAN}---\n".encode(),
        kubeconfig(**{"current-context": ""}),
        kubeconfig(server="192.0.2.1:6443"),
        kubeconfig({"token": f"{SECRET}\n"}),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    credentials = read(tmp_path, content)
    assert (credentials.address, credentials.token) == (("192.0.2.1", 6443), SECRET)
    assert credentials.tls.check_hostname
    assert SECRET not in repr(credentials)


def test_files_are_found_beside_it_but_a_masters_are_not_sought_here(tmp_path):
    (tmp_path / "token").write_text(SECRET)
    config = kubeconfig({"tokenFile": "token"})
    assert read(tmp_path, config).token == SECRET
    with pytest.raises(NpuopsError, match="set npuops_kubeconfig"):
        parse_kubeconfig(json.dumps(config), "admin.conf on master1", folder=None)


def test_an_oidc_token_is_used_until_it_expires(tmp_path):
    def config(expires):
        claims = base64.urlsafe_b64encode(json.dumps({"exp": expires}).encode()).decode().rstrip("=")
        return kubeconfig({"auth-provider": {"name": "oidc", "config": {"id-token": f"e30.{claims}.{SECRET}"}}})

    assert read(tmp_path, config(time.time() + 60)).token.endswith(SECRET)
    with pytest.raises(NpuopsError, match="has expired") as refusal:
        read(tmp_path, config(time.time() - 60))
    assert SECRET not in str(refusal.value)


def test_a_credential_program_gives_the_token(tmp_path):
    program = {"command": sys.executable, "args": ["-c", f"print({json.dumps({'status': {'token': SECRET}})!r})"]}
    assert read(tmp_path, kubeconfig({"exec": program})).token == SECRET


def test_one_of_several_contexts_is_never_guessed(tmp_path):
    config = kubeconfig(**{"current-context": ""})
    config["contexts"].append({"name": "there", "context": {"cluster": "prod", "user": "admin"}})
    with pytest.raises(NpuopsError, match=r"does not select one of its contexts \(here, there\)"):
        read(tmp_path, config)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"users:\n  token: {SECRET}: x\n".encode(), "not valid YAML near line 2"),
        (SECRET.encode(), "not a kubeconfig"),
        (b"", "not a kubeconfig"),
        (kubeconfig(clusters=[]), "incomplete"),
        (kubeconfig({"client-certificate-data": "AAAA", "client-key-data": "AAAA"}), "cannot be loaded"),
        (kubeconfig({"client-certificate": "absent.crt"}), "absent.crt"),
        (kubeconfig({"exec": {"command": "sh", "args": ["-c", f"echo {SECRET}; false"]}}), "program that failed"),
    ],
)
def test_a_bad_file_is_named_and_never_quoted(tmp_path, content, message):
    with pytest.raises(NpuopsError, match=message) as refusal:
        read(tmp_path, content)
    assert str(tmp_path) in str(refusal.value)
    assert SECRET not in str(refusal.value)


def with_cluster(**fields):
    config = kubeconfig()
    config["clusters"][0]["cluster"] |= {name.replace("_", "-"): value for name, value in fields.items()}
    return config


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (kubeconfig({"auth-provider": {"name": "oidc", "config": {"id-token": SECRET}}}), "auth-provider"),
        (kubeconfig({"username": "admin", "password": SECRET}), "password and username"),
        (kubeconfig({"token": SECRET, "act-as": "viewer"}), "act-as"),
        (kubeconfig({"token": SECRET, "as-groups": ["viewers"]}), "as-groups without `as`"),
        (kubeconfig({"token": SECRET, "as": "viewer", "as-groups": "viewers"}), "wrong type in as-groups"),
        (kubeconfig({"token": SECRET, "as": "a\nb"}), "wrong type in as"),
        (kubeconfig({"token": SECRET, "tokenFile": "config"}), "token and tokenFile"),
        (kubeconfig({"client-key-data": "AAAA"}), "no client-certificate"),
        (kubeconfig({"exec": {"command": "true", "interactiveMode": "Always"}}), "interactiveMode"),
        (kubeconfig(users=[]), "no user named admin"),
        (kubeconfig(users=[{"name": "admin", "user": {"token": SECRET}, "as": "viewer"}]), "as beside `user:`"),
        (kubeconfig(users=[{"name": "admin", "user": {"token": one}} for one in "ab"]), "different users named admin"),
        (kubeconfig(server=f"https://admin:{SECRET}@192.0.2.1"), "user name in its server"),
        (kubeconfig(server="tcp://192.0.2.1:6443"), "server that is not"),
        (kubeconfig(server="http://192.0.2.1:8080"), "server is http"),
        (with_cluster(proxy_url=f"socks5://me:{SECRET}@192.0.2.2:1080"), r"proxy-url .*\(socks5\)"),
        (with_cluster(proxy_url="https://192.0.2.2"), r"proxy-url .*\(https\)"),
        (with_cluster(proxy_url=f"{SECRET}:x@192.0.2.2:3128"), r"proxy-url .*\(malformed\)"),
        (with_cluster(proxy="http://192.0.2.2"), "proxy in its cluster"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_refused_by_name(tmp_path, config, named):
    with pytest.raises(NpuopsError, match=named) as refusal:
        read(tmp_path, config)
    assert SECRET not in str(refusal.value)


def test_other_contexts_and_empty_fields_do_no_harm(tmp_path):
    config = kubeconfig({"token": SECRET, "as-user-extra": {}, "auth-provider": None, "extensions": [{"name": "a"}]})
    config["users"].append({"name": "old", "user": {"username": "admin", "password": "x"}})
    assert read(tmp_path, config).token == SECRET


def test_a_token_wins_over_a_credential_program_as_in_kubectl(tmp_path):
    assert read(tmp_path, kubeconfig({"token": SECRET, "exec": {"command": "false"}})).token == SECRET


def test_a_credential_program_is_told_the_cluster_if_it_asks(tmp_path):
    script = (
        "import json, os; server = json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']['cluster']['server'];"
        "print(json.dumps({'status': {'token': server}}))"
    )
    program = {"command": sys.executable, "args": ["-c", script], "provideClusterInfo": True}
    assert read(tmp_path, kubeconfig({"exec": program})).token == "https://192.0.2.1:6443"
