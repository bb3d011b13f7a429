"""The reader against real bash. These scripts run nothing but a function that prints its arguments."""

import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qwenstack.importing.reading import Reading
from qwenstack.importing.shells.sh import read_sh
from tests.rig.need import program

SCRIPTS = [
    "[[ ${E:-0} =~ ^(1|true)$ ]] || A=1; while getopts a o; do A=2; done; show \"$(printf '{%d:%s}\\n' $A b)\"",
    'pick() { if [ -z "$U" ]; then printf %s a; return; fi; echo b; }; show $(pick) c',
    'P=/a; [[ $P = /* ]] && A=1; [[ $P != /* ]] && A=2; [ "$U" = "$V" ] && B=3; show $A $B',
    r"""show a\ b "c \"d\" \$e \x" 'f\g' $'h\ti' j"k"'l' "" a#b""",
    'A=\'1  2\'; E=; show $A "$A" x${A}y $E "$E" ${E:-d e} "${E:-d e}" ${E-d} ${A:+set} ${U:+set}',
    'show ${A:=5} $A ${B:-${C:-deep}} "${B:-"q r"}" ${#A}',
    'A=(x \'y z\'); A+=(w); N=(); show "${A[@]}" "${A[*]}" ${A[1]} ${#A[@]} "${N[@]}" ${N[@]+"${N[@]}"}',
    'A=(\n  -a 1 # it\'s a comment\n  -b \\\n 2\n)\nshow "${A[@]}"',
    "P=/a/b.c.gguf; show ${P##*/} ${P#*/} ${P%.*} ${P%%.*} ${P/b/x} ${P//./-} $(basename $P .gguf) $(dirname $P)",
    "K=4; show $((K * 1024)) $(( ($K + 1) / 2 ))",
    "f() { local x=$1; show $x \"$@\" $#; }\nf a 'b c'",
    "function f {\n show $LATE\n}\nLATE=1\nf",
    "A=2; if [ $A -gt 5 ]; then B=x; elif [[ $A == 2 && -z $U ]]; then B=y; else B=z; fi; show $B",
    '[ -z "$U" ] && A=1 || A=2; [ -n "$U" ] && B=1 || B=2; ! false && C=3; show $A $B $C',
    "case ${1:-fast} in slow) A=1;; quick|f*) A=2;; *) A=3;; esac; show $A",
    "A=1; while [[ $# -gt 0 ]]; do case $1 in -a) A=$2; shift;; esac; shift; done; show $A",
    "A=3; if (( A > 2 )); then B=yes; fi; show $B",
    'A=1; J=$(cat <<EOF\n{"a": $A, "b": "\\$c"}\nEOF\n)\nshow "$J"',
    ": <<'EOF'\nit's $(not) run\nEOF\nshow a 2>&1 </dev/null",
    'set -- a \'b c\'; show "$2" "$@"',
    'declare -a A=(1 2); readonly B=3; export C=4 D="5 6"; show ${A[@]} $B $C "$D"',
    "A=1; A+=2; show --x=$A --y=\"$A b\" --z='$A' 100% a=b=c",
]


def arguments_read(script):
    return next(command.argv[1:] for command in read_sh(script, Reading("x")) if command.argv[0] == "show")


@pytest.mark.parametrize("script", SCRIPTS)
def test_agrees_with_bash(script):
    real = subprocess.run(
        [program("bash"), "-c", "show() { printf '%s\\0' \"$@\"; }\n" + script],
        capture_output=True,
        text=True,
        env={"PATH": "/usr/bin:/bin"},
        check=True,
    )
    assert arguments_read(script) == real.stdout.split("\0")[:-1]


@given(st.lists(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]))))
def test_quoted_words_come_back(words):
    assert arguments_read(shlex.join(["show", *words])) == words


def test_a_skipped_branch_is_read_but_changes_nothing():
    commands = read_sh("A=1; case $1 in start) A=2; show $A;; esac; show $A", Reading("x"))
    assert [(command.argv, command.reached) for command in commands] == [(["show", "2"], False), (["show", "1"], True)]


def test_a_guess_that_decides_a_variable_is_reported():
    reading = Reading("x")
    commands = read_sh("\nif [ -f /p ]; then A=1; else A=2; fi\n[ -d /q ] || exit\nshow $A", reading)
    assert commands[-1].argv == ["show", "1"]
    assert [note.cause[:4] for note in reading.notes] == ["x:2 "]
