"""python -m tests.lab: start a real kubeadm cluster, run commands against it, and take it down."""

import argparse
import signal
import subprocess
import sys
from contextlib import ExitStack, nullcontext
from typing import Any

from tests.lab import downloads, npus
from tests.lab.cluster import DEFAULT, Lab
from tests.lab.demo import demo
from tests.lab.spec import MIXED, LabError, Machine, Spec


def main() -> int:
    options = _parser().parse_args()
    # So that a `timeout` takes the lab down as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    running = Lab.running(DEFAULT)
    if options.action == "demo":
        return demo(options.keep)
    if options.action == "up":
        lab = Lab(_spec(options), DEFAULT)
        lab.up(lasting=True)
        print(f"Inventory: {lab.inventory_file}\nTry: python -m tests.lab run -- ansible-playbook site.yml")
    elif options.action == "down":
        if running:
            running.down()
    else:
        with ExitStack() as stack:
            lab = running or stack.enter_context(Lab(_spec(options)))
            with lab.only_ssh() if options.only_ssh else nullcontext():
                return _run(lab, options.node, options.command)
    return 0


def _run(lab: Lab, node: str | None, command: list[str]) -> int:
    if not node:
        return lab.call(*command)
    if node not in lab.nodes:
        raise LabError(f"there is no node '{node}'. Choose from {', '.join(lab.nodes)}.")
    return subprocess.call(lab.nodes[node].command(*command))


def _parser() -> argparse.ArgumentParser:
    shape = argparse.ArgumentParser(add_help=False)
    shape.add_argument("--version", choices=downloads.KUBERNETES, default=Spec.version)
    shape.add_argument("--masters", type=int, choices=(1, 3), default=1)
    shape.add_argument(
        "--size", type=_size, nargs="+", default=[(96, 256)], metavar="CORESxGIB", help="of all masters, or of each"
    )
    products: dict[str, Any] = {"choices": npus.HARDWARE, "metavar": "PRODUCT"}
    shape.add_argument("--workers", nargs="*", **products, help="declared in the inventory (default: two products)")
    shape.add_argument("--detected", nargs="*", **products, help="left to detection (default: one)")
    shape.add_argument("--master-product", **products, help="make the last master a worker too")
    shape.add_argument("--volcano", action=argparse.BooleanOptionalAction, default=True)
    shape.add_argument("--etcd-arg", action="append", default=[], metavar="NAME=VALUE")

    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("up", parents=[shape], help="start a lab and leave it running")
    actions.add_parser("down", help="take it down, and clean up after any lab that crashed")
    showing = actions.add_parser("demo", help="run site.yml and verify.yml on a new lab, and show the result")
    showing.add_argument("--keep", action="store_true", help="leave the lab up")
    run = actions.add_parser("run", parents=[shape], help="run a command against it, or else against a passing one")
    run.add_argument("--node", help="run on this node as root, not on the controller")
    run.add_argument("--only-ssh", action="store_true", help="cut the controller off from all but SSH")
    run.add_argument("command", nargs="+")
    return parser


def _size(text: str) -> tuple[int, int]:
    cores, memory = map(int, text.split("x"))
    return cores, memory


def _spec(options: argparse.Namespace) -> Spec:
    if len(options.size) not in (1, options.masters):
        raise LabError("--size takes one size for all masters, or one for each.")
    masters = tuple(
        Machine(f"master{n}", options.master_product if n == options.masters else None, cores=cores, memory_gib=memory)
        for n, (cores, memory) in zip(range(1, options.masters + 1), options.size * options.masters, strict=False)
    )
    workers = MIXED.workers
    if options.workers is not None or options.detected is not None:
        kinds = [(name, True) for name in options.workers or ()] + [(name, False) for name in options.detected or ()]
        workers = tuple(Machine(f"worker{n}", *kind) for n, kind in enumerate(kinds, 1))
    etcd_args = dict(argument.partition("=")[::2] for argument in options.etcd_arg)
    return Spec(options.version, masters, workers, options.volcano, etcd_args)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit("lab: interrupted")
