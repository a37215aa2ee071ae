"""One API server manifest, in the ways that people leave it."""

import json

import yaml

KUBEADM = """\
# Tuned by the platform team: 请勿手改
apiVersion: v1
kind: Pod
metadata:
  name: kube-apiserver
  namespace: kube-system
spec:
  containers:
  - command:
    - kube-apiserver
    - --advertise-address=192.0.2.10
    # raised for the big job
    - --max-requests-inflight=800  # was 400
    - --allow-privileged
    - --secure-port=6443
    image: registry.example/kube-apiserver:v1.34.3
    name: kube-apiserver
    resources:
      requests:
        cpu: 250m
    # the sidecar comes later
  hostNetwork: true
status: {}
"""
_POD = yaml.safe_load(KUBEADM)
_FLAG = "    - --max-requests-inflight=800  # was 400\n"
_RESOURCES = "    resources:\n      requests:\n        cpu: 250m\n"

LAYOUTS = {
    "kubeadm": KUBEADM,
    "crlf": KUBEADM.replace("\n", "\r\n"),
    "one-crlf-line": KUBEADM.replace("kind: Pod\n", "kind: Pod\r\n"),
    "crlf-on-the-flag": KUBEADM.replace("# was 400\n", "# was 400\r\n"),
    "cr": KUBEADM.replace("\n", "\r"),
    "date-like-text": KUBEADM.replace("  namespace:", "  annotations: {since: 2024-13-45, sign: =}\n  namespace:"),
    "bom": "\ufeff" + KUBEADM,
    "document-markers": f"---\n{KUBEADM}---\n",
    "two-words": KUBEADM.replace(_FLAG, "    - --max-requests-inflight\n    - '800'\n"),
    "twice": KUBEADM.replace(_FLAG, "    - --max-requests-inflight=1\n" + _FLAG),
    "underscores": KUBEADM.replace("max-requests-inflight", "max_requests_inflight"),
    "quoted": KUBEADM.replace(_FLAG, '    - "--max-requests-inflight=800"\n'),
    "folded": KUBEADM.replace(_FLAG, "    - >-\n      --max-requests-inflight=800\n"),
    "args": KUBEADM.replace("    - kube-apiserver\n", "    - kube-apiserver\n    args:\n"),
    "lone-arg": KUBEADM.replace(_FLAG, "").replace("    image:", f"    args:\n{_FLAG}    image:"),
    "command-and-args": KUBEADM.replace("    image:", f"    args:\n{_FLAG}    image:"),
    "sidecar": KUBEADM.replace("  containers:\n", "  containers:\n  - {name: audit, args: [--watch-cache=false]}\n"),
    "empty-resources": KUBEADM.replace(_RESOURCES, "    resources: {}  # none yet\n"),
    "null-resources": KUBEADM.replace(_RESOURCES, "    resources:\n"),
    "no-resources": KUBEADM.replace(_RESOURCES, ""),
    "no-final-newline": KUBEADM.partition("\n    # the sidecar")[0],
    "indented": yaml.dump(_POD, indent=4),
    "flow-lists": yaml.dump(_POD, default_flow_style=None),
    "json": json.dumps(_POD, indent=2),
    "json-tabs": json.dumps(_POD, indent="\t"),
    "json-one-line": json.dumps(_POD, separators=(",", ":")),
}
