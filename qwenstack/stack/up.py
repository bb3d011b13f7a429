"""`up`: from a recipe to a stack that has answered, or back to the last one that did."""

from collections.abc import Sequence

from qwenstack.progress import Report, silent
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.stacks import Stack, find_stack
from qwenstack.stack.apply import apply
from qwenstack.stack.cluster.link import open_beyond_the_link
from qwenstack.stack.cluster.nodes import Node, nodes_for
from qwenstack.stack.cluster.steps import fetch_cluster, holding_workers, plan_cluster
from qwenstack.stack.docker_host import DockerHost, explained
from qwenstack.stack.fetch import fetch
from qwenstack.stack.keys import keep_key
from qwenstack.stack.pausing import remove_leftovers
from qwenstack.stack.plan import Plan, plan_for, report_template_faults
from qwenstack.stack.resolve import UpRequest, resolve
from qwenstack.stack.start import announce
from qwenstack.state.stacks import LastGood, save_last_good


def bring_up(request: UpRequest, host: DockerHost) -> Stack:
    """Start the request's stack, and return once its model has answered."""
    name, nodes = request.recipe.name, nodes_for(request.recipe, request.peers, host.daemon.url)
    with host.holding(name), holding_workers(nodes, name):
        remove_leftovers(host.daemon, name, host.report)
        plan = _resolve_and_plan(request, nodes, host)
        if plan.changes or plan.action == "resume":
            host.report("\n".join(plan.lines()))
        plan = fetch_cluster(plan, host) if nodes else fetch(plan, host)
        report_template_faults(plan, host)  # the template comes with the model
        stack = apply(plan, host, rollback=request.rollback)
        record(plan, stack, host)
    for warning in open_beyond_the_link(request.recipe, nodes) if nodes else []:
        host.report(str(warning))
    return announce(stack, host, key_is_proven=bool(plan.wanted.key) and not plan.is_guest)


def dry_run(request: UpRequest, host: DockerHost) -> Plan:
    """Take the first two steps of `bring_up`, which change nothing."""
    with explained():
        plan = _resolve_and_plan(request, nodes_for(request.recipe, request.peers, host.daemon.url), host)
    report_template_faults(plan, host)
    return plan


def _resolve_and_plan(request: UpRequest, nodes: Sequence[Node], host: DockerHost) -> Plan:
    if nodes:
        return plan_cluster(request, nodes, host)
    if cluster := request.recipe.cluster:
        host.report(f"This is node {cluster.node} alone. To start every node from node 0's machine: --peer HOST")
    return plan_for(resolve(request, host), request, host)


def record(plan: Plan, stack: Stack, host: DockerHost) -> None:
    """Store what has answered, for the next plan and for a rollback."""
    if stack.is_guest:
        return  # or a restart after its own project's `down` would make a second stack outside that project
    wanted = plan.wanted
    keep_key(host.daemon, stack.name, wanted.key)
    good = LastGood(
        recipe=wanted.recipe,
        running=wanted.running,
        variables=wanted.variables,
        image_id=stack.image_id,
        container_id=stack.container_id,
        had_key=bool(stack.api_key),
        set_fields=plan.set_fields,
        stamps=plan.stamps,
    )
    save_last_good(host.daemon.key, good)
    for node, own in plan.workers.items():
        with node.working(host) as there:
            record(own, find_stack(there.daemon, stack.name), there)


def up(
    recipe: Recipe, *, force: bool = False, rollback: bool = True, peers: Sequence[str] = (), report: Report = silent
) -> Stack:
    """Start a recipe on the Docker host. This is `bring_up` for the Python API; `UpRequest` explains the options."""
    request = UpRequest(recipe, force=force, rollback=rollback, peers=peers)
    return bring_up(request, DockerHost.current(report))
