"""`pull` on every machine of a cluster."""

from collections.abc import Sequence

from qwenstack.hub.commits import as_stored, hub_models, with_each_model
from qwenstack.hub.pull import Pulled, fetch_model, pull
from qwenstack.progress import Report
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import current_url
from qwenstack.stack.cluster.nodes import nodes_for
from qwenstack.stack.docker_host import DockerHost
from qwenstack.state.stacks import any_stack_has_peers


def pull_on_nodes(recipe: Recipe, peers: Sequence[str], report: Report) -> Pulled:
    """Node 0 goes first, and the workers get its commits. Returns node 0's files."""
    # Without peers, `pull` needs no Docker.
    workers = nodes_for(recipe, peers, current_url())[1:] if peers or any_stack_has_peers() else []
    for node in workers:
        node.connect()  # a wrong name is told before the long download
    pulled = pull(recipe, report)
    for node in workers:
        head = DockerHost.current(report)
        with node.working(head) as host:
            for model in hub_models(with_each_model(recipe, as_stored) if head.daemon.is_local else recipe):
                host.report(f"pulling {model.model}")
                fetch_model(model, host.daemon, host.report)
    return pulled
