"""`check`: does this endpoint answer right?"""

from qwenstack.measure.checks.suite import CheckOptions, run_checks
from qwenstack.measure.client import DEFAULT_TIMEOUT
from qwenstack.measure.target import Place, place_of_url, with_client
from qwenstack.progress import Report, silent
from qwenstack.runtime.endpoint import Endpoint
from qwenstack.state.runs import Run, keep_run


def check(
    endpoint: Endpoint,
    options: CheckOptions | None = None,
    *,
    place: Place | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    report: Report = silent,
) -> Run:
    """The stored run. A wrong answer is one of its `failures`; only a server that cannot be asked at all raises."""
    results, model = with_client(
        endpoint, timeout, lambda client: run_checks(client, options or CheckOptions(), report)
    )
    subject = (place or place_of_url(endpoint.url)).subject.model_copy(update={"model": model})
    return keep_run(Run(kind="check", subject=subject, checks=results), report)
