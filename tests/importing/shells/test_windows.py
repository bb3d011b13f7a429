import subprocess

from hypothesis import given
from hypothesis import strategies as st

from qwenstack.importing.reading import Reading
from qwenstack.importing.shells.powershell import read_powershell
from qwenstack.importing.shells.windows import split_command_line


@given(st.lists(st.text('ab \t"\\%^&')))
def test_splitting_undoes_pythons_windows_quoting(words):
    assert split_command_line(subprocess.list2cmdline(words), Reading("x")) == words


@given(st.lists(st.text("ab '\"`$#(){},;|\n")))
def test_single_quoted_powershell_words_come_back(words):
    line = " ".join("'" + word.replace("'", "''") + "'" for word in words)
    assert [command.argv for command in read_powershell(f"show {line}", Reading("x"))] == [["show", *words]]
