"""The components that run as Deployments."""

from dataclasses import dataclass

from .row import GI, MI, Rate, Row

SCHEDULER = "volcano-scheduler"
CONTROLLERS = "volcano-controllers"
ADMISSION = "volcano-admission"
OPERATOR = "ascend-operator-manager"
CLUSTERD = "clusterd"

_RATES = (50, 100, 300, 500, 1000)


@dataclass(frozen=True, kw_only=True)
class DeploymentRow(Row):
    """Its namespace is in the variable <role>_namespace."""

    # The values of the label `app` by which it is found under another name.
    apps: tuple[str, ...]
    # The file names of its program.
    programs: tuple[str, ...]
    # What waits while it has no pod.
    pause: str
    # Its main container, where that is not named after it.
    container: str | None = None
    # Many clusters do not have it, so its absence is not worth a note.
    optional: bool = False
    # Other products use the same label, so the label counts only together with the program.
    shares_label: bool = False
    # It has the flag --leader-elect.
    can_elect: bool = False
    # A stateless webhook: its pods may overlap, and one must always run.
    is_webhook: bool = False
    # Flags that other objects, such as its Service, depend on.
    fixed_flags: tuple[str, ...] = ()
    # The prefix of its values in Volcano's Helm chart, and their parent in MindCluster's.
    volcano_chart: str | None = None
    mindcluster_chart: str | None = None


ROWS = (
    DeploymentRow(
        name=SCHEDULER,
        role="volcano_sizing",
        prefix="volcano_sizing_scheduler",
        apps=(SCHEDULER,),
        programs=("vc-scheduler",),
        pause="scheduling pauses",
        can_elect=True,
        volcano_chart="scheduler",
        mindcluster_chart="ascend-for-volcano.scheduler",
        millicores=(500, 2500, 5500, 20000, 24000),
        memory=(512 * MI, 2560 * MI, 5 * GI, 8 * GI, 24 * GI),
        # Its default is above every tier, so only a rate that was set lower is raised.
        rate=Rate("place", default=(2000, 2000), by_tier=_RATES),
    ),
    DeploymentRow(
        name=CONTROLLERS,
        role="volcano_sizing",
        prefix="volcano_sizing_controllers",
        # The label is in the singular, in upstream's manifests and in the vendor's.
        apps=(CONTROLLERS, "volcano-controller"),
        programs=("vc-controller-manager", "vc-controllers"),
        pause="new jobs wait",
        can_elect=True,
        volcano_chart="controller",
        mindcluster_chart="ascend-for-volcano.controller",
        millicores=(200, 2000, 2000, 2500, 4000),
        memory=(256 * MI, 2560 * MI, 3 * GI, 4 * GI, 8 * GI),
        rate=Rate("create", default=(50, 100), by_tier=_RATES),
    ),
    DeploymentRow(
        name=ADMISSION,
        role="volcano_sizing",
        prefix="volcano_sizing_admission",
        apps=(ADMISSION,),
        programs=("vc-webhook-manager",),
        pause="jobs and their pods cannot be created",
        container="admission",
        optional=True,
        is_webhook=True,
        fixed_flags=("port", "listen-address", "webhook-namespace", "webhook-service-name", "webhook-url"),
        volcano_chart="admission",
        millicores=(100, 500, 1500, 2500, 2500),
        memory=(128 * MI, 512 * MI, 2560 * MI, 4 * GI, 4 * GI),
        rate=Rate("admit", default=(50, 100), by_tier=_RATES),
    ),
    DeploymentRow(
        name=OPERATOR,
        role="mindcluster_sizing",
        prefix="mindcluster_sizing_operator",
        apps=("controller-manager",),
        programs=("ascend-operator",),
        pause="new AscendJobs wait",
        container="manager",
        optional=True,
        shares_label=True,
        mindcluster_chart="ascend-operator",
        millicores=(200, 2000, 2000, 2500, 4000),
        memory=(256 * MI, 2560 * MI, 3 * GI, 4 * GI, 8 * GI),
        rate=Rate("create", default=(50, 100), by_tier=_RATES, flags=("kubeApiQps", "kubeApiBurst"), most=10_000),
    ),
    DeploymentRow(
        name=CLUSTERD,
        role="mindcluster_sizing",
        prefix="mindcluster_sizing_clusterd",
        apps=(CLUSTERD,),
        programs=(CLUSTERD,),
        pause="the handling of faults waits",
        optional=True,
        mindcluster_chart=CLUSTERD,
        millicores=(200, 1000, 2500, 4000, 6000),
        memory=(256 * MI, GI, 3584 * MI, 8 * GI, 16 * GI),
    ),
)
ROLES = tuple(dict.fromkeys(row.role for row in ROWS))
