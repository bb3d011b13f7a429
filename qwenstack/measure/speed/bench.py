"""`bench`: how fast is this endpoint?"""

from qwenstack.measure.client import DEFAULT_TIMEOUT
from qwenstack.measure.speed.gpu_memory import PeakMemory
from qwenstack.measure.speed.measure import run_workload
from qwenstack.measure.speed.workload import Workload
from qwenstack.measure.target import Place, place_of_url, with_client
from qwenstack.progress import Report, silent
from qwenstack.runtime.endpoint import Endpoint
from qwenstack.state.runs import Run, keep_run


def bench(
    endpoint: Endpoint,
    workload: Workload | None = None,
    *,
    place: Place | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    report: Report = silent,
) -> Run:
    """The stored run. If the server fails after the first case, what was measured is kept beside the failure."""
    place = place or place_of_url(endpoint.url)
    with PeakMemory(place.gpu_bytes_in_use) as peak:
        speeds, model = with_client(
            endpoint, timeout, lambda client: run_workload(client, workload or Workload(), report)
        )
    speeds.peak_gpu_mib = peak.mib
    if place.is_relayed:
        speeds.notes.append("Times to the first token include the relay to the Docker host; run bench there for less.")
    return keep_run(Run(kind="bench", subject=place.subject.model_copy(update={"model": model}), speeds=speeds), report)
