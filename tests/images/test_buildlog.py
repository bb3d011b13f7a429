import pytest

from qwenstack.images.buildlog import BuildLog


def test_steps_and_percentages_are_shown_once():
    log = BuildLog()
    lines = ["#1 [internal] load", "#7 [compile 2/4] COPY . .", "#7 [compile 2/4] COPY . .", "#8 1.0 [1/200] Building"]
    lines += ["#8 2.0 [20/200] Building", "#8 3.0 [21/200] Building", "#8 4.0 [ 55%] Building", "#8 5.0 [0/0] x"]
    assert [*filter(None, map(log.read, lines))] == ["[compile 2/4] COPY . .", "compiling, 10%", "compiling, 55%"]


@pytest.mark.parametrize(
    "error",
    [
        "/src/a.cpp:3:5: error: 'x' was not declared",
        '/src/a.cu(12): error: identifier "x" is undefined',
        "c++: fatal error: Killed signal terminated program cc1plus",
        "nvcc fatal   : Unsupported gpu architecture 'compute_120'",
        "CMake Error at CMakeLists.txt:4 (message):",
        "a.c:(.text+0x5): undefined reference to `f'",
    ],
)
def test_the_first_error_is_kept(error):
    log = BuildLog()
    for text in ["Building error.cpp.o", "a.c:1:1: warning: -Werror", error, *["b.c:9:9: error: later"] * 20]:
        log.read(f"#8 1.5 {text}\n")
    assert log.compiler_error[0] == error and len(log.compiler_error) == 4


def test_without_a_compiler_error_the_failed_steps_last_words_are_shown():
    log = BuildLog()
    for line in ["#5 0.2 E: Unable to locate package", "#6 0.3 another step", "#5 ERROR: exit 100", *["trailer"] * 20]:
        log.read(line)
    assert log.evidence == "E: Unable to locate package"


def test_a_missing_web_ui_is_not_left_in_the_log():
    assert "web UI" in BuildLog().read("#13 9.1   UI: no assets available - building without an embedded UI.  In a")
