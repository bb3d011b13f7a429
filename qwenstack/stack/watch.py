"""Follows a starting engine until it has answered, died or stalled."""

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from typing import TypeVar

from qwenstack.compose import names
from qwenstack.engines import engine_named
from qwenstack.errors import HostError, QwenstackError
from qwenstack.progress import Progress
from qwenstack.runtime.answers import NoAnswer, confirm_answers, is_ready
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.endpoint import Endpoint, open_endpoint
from qwenstack.runtime.inside import output_of, received_bytes
from qwenstack.runtime.logs import read_log, stream_log
from qwenstack.runtime.model_states import model_states
from qwenstack.runtime.stacks import Stack, containers_of, get_stack

T = TypeVar("T")

_POLL_SECONDS = 0.2
_LOOK_SECONDS = 1.0
# Well above what our own probes send.
_DOWNLOAD_BYTES_PER_SECOND = 16 * 1024
# Docker's check passes inside the container, so after this long the fault is on the way to it, or it hangs.
_HEALTHY_BUT_SILENT_SECONDS = 20
_PHASE_ORDER = ["starting", "download", "loading", "compiling"]


class StartFailed(QwenstackError):
    """The containers were told to start, and the model has not answered."""


class EngineDied(QwenstackError):
    """The engine ended, or keeps restarting."""


class Watch:
    def __init__(
        self,
        daemon: Daemon,
        stack: Stack,
        progress: Progress,
        *,
        patience: float,
        since: float,
        is_proven: bool = False,
        check_workers: Callable[[], None] = lambda: None,
    ) -> None:
        """`patience` is the seconds allowed without a new phase or downloaded bytes; the log counts from `since`."""
        self._daemon, self._first, self._progress = daemon, stack, progress
        self._patience, self._since, self._is_proven = patience, since, is_proven
        self._check_workers = check_workers
        self._phases = engine_named(stack.engine).vitals.phases
        self._advanced = self._looked = self._not_healthy = time.monotonic()
        self._received: int | None = None
        self._ended = threading.Event()
        self.stack = stack

    def until_answered(self) -> Stack:
        self._check_alive()
        if not self.stack.container_port:
            return self._worker_settled()
        try:
            with open_endpoint(self._daemon, self.stack) as endpoint:
                self._meanwhile(lambda: self._await_ready(endpoint), self._follow_start)
                if self.stack.models:
                    self._confirm_each_model(endpoint)
                else:
                    self._progress.enter("checking", "the model list and one answer")
                    self._meanwhile(lambda: confirm_answers(endpoint, self._patience), self._progress.heartbeat)
        finally:
            self._ended.set()
        if self.stack.uses_gpu:
            self._confirm_gpu()
        return self.stack

    def _confirm_each_model(self, endpoint: Endpoint) -> None:
        """The first comes last, so that it stays loaded. A stack in use is not made to swap its models again."""
        states = model_states(self._daemon, self.stack, endpoint) if self._is_proven else {}
        loaded = [name for name, state in states.items() if state in {"ready", "asleep"}][:1]
        failed = [name for name, state in states.items() if state == "failed"]
        self._progress.enter("checking", "that each model loads and answers")
        for name in reversed([*(loaded or self.stack.models[:1]), *failed] if states else self.stack.models):
            self._progress.say(f"asking {name}")
            own = replace(endpoint, model=name)
            self._looked = time.monotonic()
            try:
                self._meanwhile(partial(confirm_answers, own, self._patience), partial(self._follow_load, own))
            except NoAnswer as error:
                self._refuse_failed(own)
                found = error.findings[0]
                raise QwenstackError.from_findings([replace(found, cause=f"Model {name}: {found.cause}")]) from None

    def _follow_load(self, endpoint: Endpoint) -> None:
        self._progress.heartbeat()
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            self._refuse_failed(endpoint)
            self._looked = time.monotonic()

    def _refuse_failed(self, endpoint: Endpoint) -> None:
        if model_states(self._daemon, self.stack, endpoint).get(endpoint.model) == "failed":
            cause = f"The model {endpoint.model} failed to load, although the server is up."
            raise QwenstackError(cause, f"Its whole log: qwenstack logs {self.stack.name}", code="model-failed")

    def _await_ready(self, endpoint: Endpoint) -> None:
        while not is_ready(endpoint) and not self._ended.wait(_POLL_SECONDS / 2):
            pass

    def _meanwhile(self, task: Callable[[], T], tick: Callable[[], None]) -> T:
        """Run a task that may block on the server, and keep an eye on the container until it ends."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(task())
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not wait([future], _POLL_SECONDS).done:
            self._check_alive()
            tick()
        if future.exception():
            time.sleep(_POLL_SECONDS * 2)  # a request fails a moment before Docker sees the death behind it
        self._check_alive()
        return future.result()

    def _check_alive(self) -> None:
        stack = get_stack(self._daemon, self._first.name)
        if stack is None or stack.container_id != self._first.container_id:
            raise HostError(
                "Something else removed or replaced the stack while it started.", "Run `up` again.", code="replaced"
            )
        self.stack = stack
        if not stack.is_running or stack.restarts > self._first.restarts:
            how = f"with exit code {stack.exit_code}" if stack.exit_code else "unexpectedly"
            raise EngineDied(f"The engine ended {how}.", f"Its whole log: qwenstack logs {stack.name}", code="died")
        self._check_workers()

    def _check_proxy(self) -> None:
        """The engine answers through it, and it ends at once over a certificate that it cannot use."""
        for found in containers_of(self._daemon, self.stack.name):
            if found["Labels"].get(names.ROLE_LABEL) == names.PROXY_SERVICE and found["State"] != "running":
                log = "".join(stream_log(self._daemon, replace(self.stack, container_id=found["Id"]), tail=1))
                fix = "Check https_certificate and https_key. An image of your own needs nginx's JavaScript module."
                raise QwenstackError("The proxy does not start.", fix, evidence=log.strip(), code="proxy-failed")

    def _follow_start(self) -> None:
        now = time.monotonic()
        if now - self._looked < _LOOK_SECONDS:
            return
        self._check_proxy()
        received = received_bytes(self._daemon, self.stack)
        # A rate, since the probes alone add up to any total during a long start.
        rate = 0 if self._received is None else (received - self._received) / (now - self._looked)
        self._received, self._looked = received, now
        if is_downloading := rate > _DOWNLOAD_BYTES_PER_SECOND:
            self._advanced = now
        recent = "".join(stream_log(self._daemon, self.stack, tail=300, since=self._since))
        logged = [phase for phase, pattern in self._phases.items() if re.search(pattern, recent)]
        current = self._progress.phase or _PHASE_ORDER[0]
        if is_downloading:
            logged.append("download")
        phase = max([current, *logged], key=_PHASE_ORDER.index)
        if phase != current:
            self._advanced = now
            self._progress.enter(phase)
        self._progress.heartbeat(f"{received / 1e9:.2f} GB so far" if phase == "download" else "")
        if self.stack.health != "healthy":
            self._not_healthy = now
        if now - self._not_healthy > _HEALTHY_BUT_SILENT_SECONDS:
            raise QwenstackError(
                f"Docker calls the engine healthy, but {self.stack.url} does not answer.",
                f"If it hangs: qwenstack restart {self.stack.name}. Otherwise check the firewall.",
                code="unreachable",
            )
        if now - self._advanced > self._patience:
            raise QwenstackError(
                f"The engine made no progress for {self._patience:g} s in the phase `{phase}`.",
                f"Read its log (qwenstack logs {self.stack.name}). To wait longer: --set health.start_period=SECONDS",
                code="stalled",
            )

    def _worker_settled(self) -> Stack:
        """A cluster's worker has no port to ask, so it only has to outlive its argument checks."""
        settled = time.monotonic() + min(self._patience, 30)
        while time.monotonic() < settled:
            time.sleep(_POLL_SECONDS)
            self._check_alive()
        return self.stack

    def _confirm_gpu(self) -> None:
        log = read_log(self._daemon, self.stack, since=self.stack.started_at)
        engine, program = engine_named(self.stack.engine), self.stack.program
        if evidence := engine.vitals.cpu_fallback(
            log, lambda flags: output_of(self._daemon, self.stack, [program, *flags])
        ):
            raise QwenstackError(
                f"{engine.title} found no usable GPU and fell back to the CPU.",
                "`qwenstack doctor --deep` checks driver and image. To run on the CPU: --set container.gpus=none",
                evidence=evidence,
                code="cpu-fallback",
            )
