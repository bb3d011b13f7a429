"""Source, build, verification and only then the tag. Stopped anywhere, it leaves the tag as it was."""

import hashlib
import secrets
import time
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from qwenstack.building.sources import cached_source, is_commit, local_source
from qwenstack.building.verify import verify_built
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.engines.values import image_tag
from qwenstack.errors import QwenstackError
from qwenstack.facts.host import Host
from qwenstack.facts.targets import FALLBACK, target_named
from qwenstack.findings import Finding, errors_in
from qwenstack.host.probe import probe_host
from qwenstack.images.bake import DOCKERFILE_LABEL, REF_LABEL, REVISION_LABEL, TARGET_LABEL, Source, bake_json
from qwenstack.images.buildlog import BuildLog
from qwenstack.images.plan import BuildPlan, fitted_to_source, plan_build
from qwenstack.images.request import BuildRequest, request_for
from qwenstack.progress import Report
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import redact
from qwenstack.runtime import buildx
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.images import add_tag, image_id, local_image, remove_tags
from qwenstack.state.brought import note
from qwenstack.state.locks import exclusive
from qwenstack.state.paths import state_dir


class Built(BaseModel):
    ok: bool = True
    image: str
    image_id: str
    labels: dict[str, str]
    log: str


def definition_for(request: BuildRequest, report: Report) -> str:
    """The Bake JSON for this machine. Needs no Docker, git or network."""
    plan = plan_build(request, probe_host(None))
    plan = fitted_to_source(plan, request.source) if request.source else plan
    if plan.notice:
        report(plan.notice)
    return bake_json(plan)


def build(request: BuildRequest, report: Report) -> Built:
    if request.arch is not None:
        plan_build(request, Host())  # what is impossible on any machine is refused before Docker is needed
    daemon = connect()
    built = _build(plan_build(request, probe_host(daemon)), daemon, report)
    note("images", daemon.key, built.image_id)
    return built


def ensure_image(recipe: Recipe, daemon: Daemon, report: Report) -> None:
    """Build the recipe's image if it is missing, or was built otherwise than the recipe asks."""
    if not recipe.build:
        return
    if (here := local_image(daemon, recipe.image)) and not _built_otherwise(here.labels, recipe):
        return
    _build(plan_build(request_for(recipe), probe_host(daemon)), daemon, report)


def _built_otherwise(labels: dict[str, str], recipe: Recipe) -> bool:
    if TARGET_LABEL not in labels or REVISION_LABEL not in labels:
        return False
    if str(recipe.build).lower().endswith(FALLBACK) and DOCKERFILE_LABEL in labels:
        return True
    # A branch that has moved on is followed by `upgrade`, not at every start.
    ref = recipe.build_ref
    if not ref or labels[REVISION_LABEL].startswith(ref):
        return False
    if is_commit(ref):
        return True
    # Without a label for its ref, an image is known to be of another one only if it is of the pin.
    repository = target_named(str(recipe.build)).repository
    is_pin = bool(repository and repository.is_pin(labels[REVISION_LABEL]))
    return labels[REF_LABEL] != ref if REF_LABEL in labels else is_pin


def _build(plan: BuildPlan, daemon: Daemon, report: Report) -> Built:
    buildx.require_buildx()
    key = hashlib.sha256(f"{daemon.key} {plan.tag}".encode()).hexdigest()[:12]
    # Each run has a name of its own, since the Buildx of a killed one may still be at work.
    candidates = f"qwenstack-unverified:{key}-"
    candidate = candidates + secrets.token_hex(4)
    log = state_dir() / "builds" / f"{plan.request.target.name}-{time.strftime('%Y%m%d-%H%M%S')}-{candidate[-4:]}.log"
    with exclusive(f"build-{key}", f"the image {plan.tag}"):
        source = _fetch_source(plan.request, report)
        plan = fitted_to_source(plan, Path(source.context)) if source else plan
        if other_fork := _other_fork_warning(plan, source):
            report(str(other_fork))
        report(f"Building {plan.tag}{f' for {plan.toolkit}' if plan.toolkit else ''}. The full log is {log}")
        try:
            _compile(replace(plan, tag=candidate), source, log, report)
            built_id = image_id(daemon, candidate) or candidate
            _verify(built_id, plan, daemon, report, is_other_fork=bool(other_fork))
            _keep_foreign_image(daemon, plan.tag, report)
            add_tag(daemon, built_id, plan.tag)
        finally:
            remove_tags(daemon, candidates)
        if plan.request.push:
            report(f"Pushing {plan.tag}")
            buildx.push(plan.tag)
    built = local_image(daemon, built_id)
    return Built(image=plan.tag, image_id=built_id, labels=built.labels if built else {}, log=str(log))


def _other_fork_warning(plan: BuildPlan, source: Source | None) -> Finding | None:
    pinned = plan.request.target.repository
    if not (plan.request.target.fork and pinned and source) or pinned.is_pin(source.revision):
        return None
    cause = f"qwenstack knows the fork's options at {pinned.commit[:7]}, and this source may differ."
    fix = f"After the build, check your recipe: qwenstack verify {plan.tag} --recipe RECIPE"
    return Finding("warning", cause, fix, code="unknown-version")


def _fetch_source(request: BuildRequest, report: Report) -> Source | None:
    if request.source:
        return local_source(request.source, str(request.source))
    return cached_source(request.target.repository, request.ref, report) if request.target.repository else None


def _compile(plan: BuildPlan, source: Source | None, log: Path, report: Report) -> None:
    if plan.notice:
        report(plan.notice)
    output, started = BuildLog(), time.monotonic()
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", encoding="utf-8", buffering=1) as file:
        offset = file.tell()

        def on_line(line: str) -> None:
            file.write(redact(line))
            if progress := output.read(line):
                report(f"{time.monotonic() - started:5.0f} s  {progress}")

        if buildx.bake(bake_json(plan, source), on_line):
            return
    diagnosed = errors_in(diagnose_text(log.read_bytes()[offset:].decode()))
    # A fault in the source would stop our Dockerfile too. One of the machine may not, since ours downloads less.
    if plan.uses_fork_dockerfile and not output.compiler_error:
        for finding in diagnosed:
            report(str(replace(finding, severity="warning")))
        _compile(plan.falling_back("was stopped by that" if diagnosed else "failed"), source, log, report)
        return
    cause = "The build failed at this compiler error." if output.compiler_error else "The build failed."
    failed = Finding("error", cause, f"Read the full log: {log}", redact(output.evidence), "build-failed")
    raise QwenstackError.from_findings([failed, *diagnosed])


def _verify(built_id: str, plan: BuildPlan, daemon: Daemon, report: Report, *, is_other_fork: bool) -> None:
    report("Verifying the image")
    findings = verify_built(built_id, plan, daemon, any_type_will_do=is_other_fork)
    if errors_in(findings):
        untouched = Finding("info", f"The new image was discarded, and {plan.tag} is as it was.")
        raise QwenstackError.from_findings([*findings, untouched])
    for finding in findings:
        report(str(finding))


def _keep_foreign_image(daemon: Daemon, tag: str, report: Report) -> None:
    """The guides have people build under the same tag, and a prune would remove their image once it has none."""
    if (here := local_image(daemon, tag)) and TARGET_LABEL not in here.labels:
        kept = f"{tag if image_tag(tag) else f'{tag}:latest'}-before-qwenstack"
        add_tag(daemon, tag, kept)
        report(f"The image that had this tag was not built by qwenstack. It stays as {kept}")
