"""Words what `status` finds."""

from qwenstack.cli.json_outputs import StackStatus
from qwenstack.engines.activity import Activity
from qwenstack.facts.host import GIB
from qwenstack.redaction import redact
from qwenstack.tables import aligned

_HEADER = ["NAME", "STATE", "URL", "MODEL", "TOKENS/S", "CONTEXT", "GPU", "UP"]


def status_text(rows: list[StackStatus]) -> str:
    """One line of figures for each stack, and below the table whatever else there is to say of it."""
    lines = list(aligned(_HEADER, map(_figures, rows)))
    for row in rows:
        if notes := _notes(row):
            lines += ["", f"{row.name}:", *(f"  {line}" for note in notes for line in note.splitlines())]
    return redact("\n".join(lines))


def _figures(row: StackStatus) -> list[str]:
    work = row.activity or Activity()
    speed = "" if work.tokens_per_second is None else f"{work.tokens_per_second:.1f}"
    gpu = f"{row.gpu_bytes / GIB:.1f} GiB" if row.gpu_bytes else ""
    uptime = "" if row.uptime_seconds is None else _duration(row.uptime_seconds)
    return [row.name, row.state, row.url or "", row.model or "", speed, _context(work, row.context), gpu, uptime]


def _context(work: Activity, limit: int | None) -> str:
    if work.context_tokens is not None:
        return f"{work.context_tokens} of {limit}" if limit else str(work.context_tokens)
    return "" if work.context_share is None else f"{work.context_share:.0%}"


def _duration(seconds: int) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit}"
    return f"{seconds} s"


def _notes(row: StackStatus) -> list[str]:
    notes = [row.detail, _work(row.activity or Activity(), row.restarts)]
    if others := [url for url in row.urls if url != row.url]:
        notes.append(f"Also at {' '.join(others)}")
    if ports := [f"{port} ({port.service})" for port in row.ports if not (row.url or "").endswith(f"//{port}")]:
        notes.append(f"Docker publishes {', '.join(ports)}")
    if row.models:
        notes += aligned(["MODEL", "STATE"], row.models.items())
    if row.nodes:
        notes += aligned(["NODE", "HOST", "STATE"], [(each.node, each.host, each.state) for each in row.nodes])
    notes += map(str, row.findings)
    if row.last_death:
        notes.append(f"Its last death:\n{row.last_death}")
    return [note for note in notes if note]


def _work(work: Activity, restarts: int) -> str:
    parts = {
        f"{work.running} running": work.running is not None,
        f"{work.waiting} waiting": bool(work.waiting),
        f"{work.cache_hit_rate or 0:.0%} cached": work.cache_hit_rate is not None,
        f"{work.draft_acceptance or 0:.0%} of drafts accepted": work.draft_acceptance is not None,
        "1 restart" if restarts == 1 else f"{restarts} restarts": restarts > 0,
    }
    return ", ".join(text for text, is_known in parts.items() if is_known)
