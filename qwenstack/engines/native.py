"""What `bench --native` needs of an engine that has a benchmark program of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic

from qwenstack.engines.argv import Flags
from qwenstack.engines.values import S

if TYPE_CHECKING:
    from qwenstack.facts.results import Case, Measurement


@dataclass(frozen=True)
class NativeBench(Generic[S]):
    title: str
    programs: Sequence[Sequence[str]]
    """Where images keep it."""
    help_mark: str
    """What its --help holds, and that of no other program."""
    download_flag: str
    where_to_get: Callable[[str], str]
    """Advice for an image that lacks it."""
    settings_argv: Callable[[Flags, S, str], tuple[list[str], list[str]]]
    """From the server's flags and settings, and its own help: its flags, and the names of those that it lacks."""
    workload_argvs: Callable[[Sequence["Case"], int], list[list[str]]]
    """The commands for these cases, each repeated so often."""
    parse_output: Callable[[str], list["Measurement"]]
