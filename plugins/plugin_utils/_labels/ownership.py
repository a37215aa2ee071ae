"""Tell MindCluster's label values from those that other software sets under the same keys."""

import re
from collections.abc import Mapping

WORKER_ROLE = "node-role.kubernetes.io/worker"

# The values in MindCluster's manuals, and those that its device plugin or ascend-deployer writes.
_VALUES = {
    "masterselector": "dls-master-node",
    "workerselector": "dls-worker-node",
    WORKER_ROLE: "worker",
    "host-arch": "huawei-(arm|x86)",
    "accelerator": r"huawei-(Ascend\d+\w*|npu)",
    "accelerator-type": r"module|half|card|(module|card)-(910|310|a3).*|\d{3}[A-Z]?-(A5|Atlas|SuperPod)\b.*",
    "server-usage": "infer|train",
    "servertype": r"soc|Ascend\d+.*|npu-\d+",
    # YAML reads an unquoted `on` as true.
    "nodeDEnable": "on|off|true|false",
}
KEYS = _VALUES.keys()


def is_foreign(key: str, labels: Mapping[str, str]) -> bool:
    """Return whether the Node has this label with a value that is not MindCluster's."""
    return key in labels and not re.fullmatch(_VALUES[key], labels[key], re.IGNORECASE)


def is_device_plugins(key: str, labels: Mapping[str, str]) -> bool:
    """Return whether the device plugin wrote this label. Ask only about a label that is not foreign."""
    value = labels.get(key)
    return value is not None and (
        (key == "servertype" and value != "soc")
        or (key == "accelerator-type" and value == "card-910b-infer")
        # From 26.1 on it writes both of these.
        or (key == "accelerator" and "huawei.com/driver.version" in labels)
    )
