"""What drafting gains, by the last stored run of the same set-up without it."""

from typing import Any

from qwenstack.facts.results import Speeds
from qwenstack.progress import Report
from qwenstack.recipe.drafting import DRAFTING_KEYS
from qwenstack.state.runs import Subject, load_runs

_NO_EFFECT_ON_SPEED = ("name", "description", "picked_for", "port", "served_names", "prefix_caching")


def gain_notes(speeds: Speeds, subject: Subject, report: Report) -> list[str]:
    drafted = [measured for measured in speeds.measurements if measured.acceptance is not None]
    if not drafted or not subject.recipe:
        return []
    undrafted = {
        measured.case.label: (run.id, measured.generation_speed.mean)
        for run in load_runs(report)
        if run.kind == "bench" and run.speeds and _set_up(run.subject) == _set_up(subject) and _is_off(run.subject)
        for measured in run.speeds.measurements
        if measured.generation_speed
    }
    notes = []
    for measured in drafted:
        if measured.generation_speed and measured.case.label in undrafted:
            run_id, plain = undrafted[measured.case.label]
            notes.append(
                f"{measured.case.label}: with drafting it generates {measured.generation_speed.mean / plain:.2f} times "
                f"as fast as run {run_id} without, at {plain:.1f} tokens/s."
            )
    return notes or ["To see what drafting gains, run the same bench once after `up` with --set drafting=none."]


def _set_up(subject: Subject) -> tuple[Any, ...]:
    ignored = (*DRAFTING_KEYS, *_NO_EFFECT_ON_SPEED)
    settings = {key: value for key, value in (subject.recipe or {}).items() if key not in ignored}
    return settings, subject.image_id, (subject.host or {}).get("summary")


def _is_off(subject: Subject) -> bool:
    recipe = subject.recipe or {}
    return recipe.get("drafting") == ["none"] or not any(recipe.get(key) for key in DRAFTING_KEYS)
