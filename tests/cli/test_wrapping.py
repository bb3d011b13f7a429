from types import SimpleNamespace

from qwenstack.cli.output import wrapped

CAUSE = "warning: the long-winded cause names /a/path/that/is/longer/than/the/screen and goes on."
FIX = "  fix: qwenstack up mine --set context=4096 --set threads=2"


def test_a_terminal_gets_whole_words_and_whole_commands_and_a_pipe_whole_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    *cause, fix = wrapped(f"{CAUSE}\n{FIX}", SimpleNamespace(isatty=lambda: True)).splitlines()
    assert (" ".join(cause).split(), fix) == (CAUSE.split(), FIX)
    assert [line.strip() for line in cause if len(line) > 30] == ["/a/path/that/is/longer/than/the/screen"]
    assert wrapped(CAUSE, SimpleNamespace(isatty=lambda: False)) == CAUSE
