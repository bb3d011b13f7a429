"""Options that describe a machine, for sizing one that is not at hand."""

from typing import Annotated

import typer

Gpus = Annotated[
    list[str] | None,
    typer.Option("--gpu", metavar="GIB|NAME", help="A card, such as 16, rtx3090, gb10 or none; repeats."),
]
Ram = Annotated[str | None, typer.Option("--ram", metavar="GIB", help="RAM; not checked with --gpu unless given.")]
