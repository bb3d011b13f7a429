"""Options that describe a machine, and what it is wanted for."""

from enum import StrEnum
from typing import Annotated

import typer


class AimChoice(StrEnum):
    coding = "coding"
    chat = "chat"
    throughput = "throughput"


AimOption = Annotated[
    AimChoice | None,
    typer.Option("--for", case_sensitive=False, help="What a recipe is picked for; by default coding."),
]
Desktop = Annotated[
    bool | None,
    typer.Option("--desktop/--no-desktop", help="Whether a picked recipe leaves GPU memory for a desktop."),
]
Streams = Annotated[
    int | None, typer.Option("--streams", metavar="N", help="How many requests come at once; 16 with --for throughput.")
]
Gpus = Annotated[
    list[str] | None,
    typer.Option("--gpu", metavar="GIB|NAME", help="A card, such as 16, rtx3090, gb10 or none; repeats."),
]
Ram = Annotated[str | None, typer.Option("--ram", metavar="GIB", help="RAM; not checked with --gpu unless given.")]
