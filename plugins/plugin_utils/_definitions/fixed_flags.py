"""Flags that say who a component is and where its data is. A restart cannot change them safely."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ...module_utils._change.edit import API_SERVER, ETCD
from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.flags import normal_name


@dataclass(frozen=True)
class Fixed:
    components: tuple[str, ...]
    patterns: tuple[str, ...]
    decides: str
    procedure: str


_MANAGER, _SCHEDULER = "kube-controller-manager", "kube-scheduler"

FIXED = (
    Fixed(
        (ETCD,),
        ("data-dir", "wal-dir", "config-file"),
        "where etcd keeps its data",
        "To move the data, take a snapshot. Then, on one member at a time, stop etcd, move the directory, "
        "and change the flag and its volume together",
    ),
    Fixed(
        (ETCD,),
        ("name", "initial-cluster*", "*-peer-urls", "advertise-client-urls", "discovery*", "proxy"),
        "which member of which cluster this is",
        "Change members with `etcdctl member update`, or with `member remove` and `member add`",
    ),
    Fixed(
        (ETCD,),
        ("force-new-cluster",),
        "whether this member drops all the others",
        "To rebuild a cluster, restore a snapshot as docs/etcd.md describes",
    ),
    Fixed(
        (API_SERVER,),
        ("etcd-servers", "etcd-servers-overrides", "etcd-prefix", "storage-backend", "storage-media-type"),
        "where the cluster's objects are stored",
        "Move the data first, then edit the manifests and kubeadm-config by hand",
    ),
    Fixed(
        (API_SERVER,),
        ("encryption-provider-config",),
        "whether stored Secrets can be read",
        "Follow Kubernetes' guide to encrypting data at rest, in which every server learns a key before any uses it",
    ),
    Fixed(
        (API_SERVER, _MANAGER),
        (
            *("client-ca-file", "root-ca-file", "cluster-signing-*-file", "tls-cert-file", "tls-private-key-file"),
            *("service-account-*key-file", "service-account-issuer", "api-audiences"),
        ),
        "which certificates and tokens belong to this cluster",
        "Renew certificates with `kubeadm certs renew`, or follow Kubernetes' guide to rotating them",
    ),
    Fixed(
        (API_SERVER,),
        ("advertise-address", "secure-port"),
        "the address by which the cluster knows this API server",
        "Remove the master with `kubeadm reset`, and join it again with the new address",
    ),
    Fixed(
        (API_SERVER, _MANAGER),
        ("service-cluster-ip-range", "cluster-cidr", "cluster-name"),
        "which names and addresses belong to this cluster",
        "Follow Kubernetes' guide to changing the Service or pod address ranges",
    ),
    Fixed(
        (_MANAGER, _SCHEDULER),
        ("kubeconfig", "master", "leader-elect", "leader-elect-resource-*"),
        "which cluster it works for, and that only one instance does",
        "Stop it on every master, then edit the manifests by hand",
    ),
)


def is_fixed(component: str, flag: str) -> bool:
    return _row(component, flag) is not None


def refuse_fixed(component: str, changing: Iterable[str]) -> None:
    """Raise an error if one of the flags that are to be set, changed or removed is fixed."""
    for flag in changing:
        if row := _row(component, flag):
            raise NpuopsError(
                f"--{flag} of {component} cannot be changed or removed here, because it decides {row.decides}",
                f"Take it out of your variables. {row.procedure}.",
            )


def _row(component: str, flag: str) -> Fixed | None:
    name = normal_name(flag)
    rows = (row for row in FIXED if component in row.components)
    return next((row for row in rows if any(fnmatchcase(name, pattern) for pattern in row.patterns)), None)
