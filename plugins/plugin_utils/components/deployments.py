"""The components that run as Deployments."""

from dataclasses import dataclass

from .row import GI, MI, Row

SCHEDULER = "volcano-scheduler"
CONTROLLERS = "volcano-controllers"


@dataclass(frozen=True, kw_only=True)
class DeploymentRow(Row):
    """Its namespace is in the variable <role>_namespace."""

    # The values of the label `app` by which it is found under another name.
    apps: tuple[str, ...]
    # What waits while it has no pod.
    pause: str
    # Its main container, where that is not named after it.
    container: str | None = None
    # Many clusters do not have it, so its absence is not worth a note.
    optional: bool = False


ROWS = (
    DeploymentRow(
        name=SCHEDULER,
        role="volcano_sizing",
        prefix="volcano_sizing_scheduler",
        apps=(SCHEDULER,),
        pause="scheduling pauses",
        millicores=(500, 2500, 5500, 20000, 24000),
        memory=(512 * MI, 2560 * MI, 5 * GI, 8 * GI, 24 * GI),
    ),
    DeploymentRow(
        name=CONTROLLERS,
        role="volcano_sizing",
        prefix="volcano_sizing_controllers",
        # The label is in the singular, in upstream's manifests and in the vendor's.
        apps=(CONTROLLERS, "volcano-controller"),
        pause="new jobs wait",
        millicores=(200, 2000, 2000, 2500, 4000),
        memory=(256 * MI, 2560 * MI, 3 * GI, 4 * GI, 8 * GI),
    ),
)
