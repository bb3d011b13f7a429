import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from qwenstack.cli import measuring, output
from qwenstack.cli.options import AsJson, StackArgument
from qwenstack.clients.terminal_text import TerminalText
from qwenstack.errors import QwenstackError

if TYPE_CHECKING:
    from qwenstack.clients.chat import Chat
    from qwenstack.measure.reply import Reply


def command(
    stack: StackArgument = None,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="Ask this, and end.", show_default=False)] = None,
    message: Annotated[
        str | None, typer.Option("--message", "-m", help="The same, and never taken for a stack.")
    ] = None,
    images: Annotated[
        list[str] | None, typer.Option("--image", metavar="FILE", help="Send it with the first question; repeats.")
    ] = None,
    system: Annotated[str | None, typer.Option(help="A system prompt.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The longest answer.")] = None,
    no_think: Annotated[bool, typer.Option("--no-think", help="Answer without reasoning first.")] = False,
    effort: Annotated[str | None, typer.Option(metavar="LEVEL", help="How long it reasons, such as low.")] = None,
    url: measuring.Url = None,
    model: measuring.ModelOption = None,
    timeout: measuring.Timeout = 120,
    as_json: AsJson = False,
) -> None:
    """Talk to the model in the terminal. Piped input is one question, or follows TEXT."""
    from qwenstack.clients.chat import Chat, read_question
    from qwenstack.measure.target import open_target

    stack, message = read_question(stack, text, message, url)
    with open_target(measuring.target(stack, url), model) as (endpoint, _):
        conversation = Chat(
            endpoint,
            system=system,
            max_tokens=max_tokens,
            timeout=timeout,
            no_think=no_think,
            effort=effort,
            images=images or (),
        )
        if message is None:
            _converse(conversation, as_json)
        else:
            _turn(conversation, message, as_json)


def _converse(conversation: "Chat", as_json: bool) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  (gives input() editing and history)

    output.progress("Ctrl-C stops an answer, /clear starts afresh, and Ctrl-D or /exit ends.")
    with suppress(EOFError):
        while (text := input("> " if sys.stdout.isatty() else "").strip()) not in {"/exit", "/quit"}:
            try:
                if text == "/clear":
                    conversation.clear()
                elif text:
                    _turn(conversation, text, as_json)
            except KeyboardInterrupt:
                output.progress("[stopped]")
            except QwenstackError as error:
                output.findings(error.findings)


def _turn(conversation: "Chat", text: str, as_json: bool) -> None:
    if as_json:
        from qwenstack.cli.json_outputs import Answer

        output.json(Answer.of(conversation.ask(text)))
        return
    printer = _Printer()
    try:
        reply = conversation.ask(text, printer.write)
    finally:
        printer.end_line()
    output.progress(_speed(reply))


class _Printer:
    """The answer goes to stdout, and the reasoning, dimmed, to stderr."""

    def __init__(self) -> None:
        self._text = TerminalText()
        self._is_reasoning: bool | None = None

    def write(self, text: str, is_reasoning: bool) -> None:
        if is_reasoning != self._is_reasoning:
            self.end_line()
            text = text.lstrip("\n")
        self._is_reasoning = is_reasoning
        self._echo(self._text.feed(text))

    def end_line(self) -> None:
        if self._is_reasoning is not None:
            self._echo(self._text.finish() + "\n")

    def _echo(self, text: str) -> None:
        if self._is_reasoning:
            typer.secho(text, nl=False, err=True, dim=True)
        else:
            output.data(text, end="")


def _speed(reply: "Reply") -> str:
    parts = [f"{reply.completion_tokens} tokens"] if reply.completion_tokens else []
    if reply.tokens_per_second:
        parts.append(f"{reply.tokens_per_second:.1f} tokens/s")
    parts.append(f"first after {reply.time_to_first_token:.2f} s")
    if reply.finish_reason == "length":
        parts.append("cut short by --max-tokens or the context")
    return f"[{', '.join(parts)}]"
