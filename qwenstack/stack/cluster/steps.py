"""What the steps of `up` add for a stack of several machines. Each takes the same step on the workers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from qwenstack.compose.firewall import check_firewall
from qwenstack.errors import InputError
from qwenstack.hub.commits import as_before, hub_models
from qwenstack.recipe.nodes import for_node
from qwenstack.runtime.stacks import get_stack, stack_name_in
from qwenstack.stack.cluster.link import check_link
from qwenstack.stack.cluster.lost import lost_nodes, sightings
from qwenstack.stack.cluster.nodes import Node
from qwenstack.stack.cluster.sameness import check_same_image, check_same_model, stored_commit
from qwenstack.stack.deployment import images_of
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.fetch import fetch, fetch_images
from qwenstack.stack.guest import not_ours_to_change
from qwenstack.stack.plan import Plan, plan_for
from qwenstack.stack.resolve import UpRequest, resolve
from qwenstack.state.stacks import load_record, stack_lock


@contextmanager
def holding_workers(nodes: Sequence[Node], name: str) -> Iterator[None]:
    with ExitStack() as locks:
        for node in nodes[1:]:
            locks.enter_context(stack_lock(node.connect().key, name))
        yield


def plan_cluster(request: UpRequest, nodes: Sequence[Node], host: DockerHost) -> Plan:
    """Node 0's plan, which holds the workers'. If anything changes on one node, they all start again."""
    recipe = request.recipe
    assert recipe.cluster
    if (had := load_record(host.daemon.key, recipe.name)) and not had.cluster:
        cause = f"{recipe.name} is a stack on this machine alone, and `up` does not move a stack to other machines."
        raise InputError(cause, f"Give another --name, or: qwenstack down {recipe.name}", code="other-nodes")
    host.progress.enter("link", f"{' and '.join(recipe.cluster.addresses)} on {recipe.cluster.interface}")
    check_link(recipe.cluster, nodes, host.report)
    check_firewall(recipe, [str(node) for node in nodes])  # after the link, whose addresses its commands hold

    own = replace(request, replace=_replaced_on(nodes[0], request.replace, nodes))
    head = plan_for(resolve(own, host), own, host)
    workers = {}
    for node in nodes[1:]:
        own = replace(
            request,
            recipe=for_node(recipe, node.number),
            replace=_replaced_on(node, request.replace, nodes),
            api_key=None,
            peers=(),
            commits=head.wanted.running,
        )
        with node.working(host) as there:
            workers[node] = plan_for(resolve(own, there), own, there)
    for plan in [head, *workers.values()]:
        if plan.before and plan.is_guest:
            raise not_ours_to_change(plan.before, "start")
    return _joined(head, workers, nodes)


def _replaced_on(node: Node, others: Sequence[str], nodes: Sequence[Node]) -> list[str]:
    """A stack to be replaced need not be on every machine. One that is on none is left for node 0 to refuse."""

    def is_on(each: Node, other: str) -> bool:
        return get_stack(each.connect(), stack_name_in(other)) is not None

    return [other for other in others if is_on(node, other) or not any(is_on(each, other) for each in nodes)]


def _joined(head: Plan, workers: dict[Node, Plan], nodes: Sequence[Node]) -> Plan:
    changes = []
    for node, plan in workers.items():
        if head.before and plan.action == "create":
            changes.append(f"{node} has no container")
        elif plan.action == "change":
            changes += [f"{node}: {change}" for change in plan.changes if change not in head.changes]
    starts_again = any(plan.action in {"create", "change"} for plan in workers.values())
    if head.action == "keep" and not starts_again and (lost := lost_nodes(sightings(nodes, head.name))):
        starts_again, changes = True, [finding.cause for finding in lost.values()]
    return replace(head, workers=workers, changes=[*head.changes, *changes], reloads=head.reloads or starts_again)


def fetch_cluster(plan: Plan, host: DockerHost) -> Plan:
    """The images come first, so that a mismatch costs no download. The workers get the commit that node 0 got."""
    recipe = plan.wanted.running
    fetch_images(plan.wanted, host)
    for node, own in plan.workers.items():
        with node.working(host) as there:
            if not recipe.build:  # two builds never give the same image
                fetch_images(own.wanted, there)
        check_same_image(images_of(plan.wanted, host)[0], images_of(own.wanted, there)[0], host.daemon, node)
    head, workers = fetch(plan, host), {}
    for node, own in plan.workers.items():
        wanted = replace(own.wanted, running=as_before(own.wanted.running, recipe, head.wanted.running))
        with node.working(host) as there:
            models = hub_models(wanted.running)
            has_all = not own.downloads and all(stored_commit(model, own, there.daemon) for model in models)
            workers[node] = fetch(replace(own, wanted=wanted, downloads=[] if has_all else models), there)
        check_same_model(head, workers[node], host.daemon, node)
    return replace(head, workers=workers)
