"""`usage`: what each person asked of a stack, day by day."""

from datetime import UTC, datetime, timedelta

from qwenstack.facts.team import DayOfUse
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.stacks import find_stack
from qwenstack.stack.team.gateway import Gateway


def usage(stack_name: str | None, days: int) -> list[DayOfUse]:
    """The last `days` days, oldest first."""
    daemon = connect()
    records = Gateway.of(daemon, find_stack(daemon, stack_name)).records("usage")
    first = (datetime.now(UTC).date() - timedelta(days=days - 1)).isoformat()
    rows = [
        DayOfUse(day, row["name"], row["requests"], row["prompt_tokens"], row["generated_tokens"], row["seconds"])
        for file, record in records.items()
        if (day := file.removesuffix(".json")) >= first
        for row in record["people"]
    ]
    return sorted(rows, key=lambda row: (row.day, row.person.casefold()))
