import argparse
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qwenstack.engines import engine_for
from qwenstack.facts.targets import target_named
from qwenstack.images import support
from qwenstack.images.helptext import HelpOption, parse_help
from qwenstack.loading import load_recipe

NAMES = st.from_regex(r"[a-g][a-z0-9_]{0,11}", fullmatch=True)


@pytest.fixture
def fork_help(shared_file):
    return shared_file("cases/turboquant-help.txt").read_text()


def causes(findings):
    return [finding.cause for finding in findings]


def test_the_forks_real_help(fork_help):
    options = parse_help(fork_help)
    assert options["-ctk"].allowed[-4:] == ("q5_1", "turbo2", "turbo3", "turbo4")
    assert options["-fa"] == HelpOption(True, ("on", "off", "auto"))
    assert options["--split-mode"].allowed == ("none", "layer", "row", "tensor")
    assert options["--no-direct-io"] == options["--mlock"] == HelpOption(False)
    assert options["--fit-target"] == HelpOption(True)
    assert parse_help(fork_help.replace("\n", "\r\n")) == options
    assert not causes(support.cache_type_findings("it", options, target_named("turboquant")))


def test_the_fork_takes_its_recipe_but_not_a_later_flag(fork_help):
    recipe = load_recipe("turboquant")
    argv = engine_for(recipe).launch(recipe).argv
    assert not causes(support.flag_findings("it", parse_help(fork_help), argv))
    later = [*argv, "--load-mode", "mlock", "--spec-type", "draft-mtp", "--alias", "--odd", "--seed", "-1"]
    assert causes(support.flag_findings("it", parse_help(fork_help), later)) == [
        "it does not know --load-mode.",
        "it does not take 'draft-mtp' for --spec-type.",
    ]


def test_turbo_types_count_only_as_allowed_values_of_both_caches():
    text = (
        "-ctk,  --cache-type-k TYPE   not turbo2, turbo3, turbo4\n      allowed values: f16, turbo30\n"
        "-ctv,  --cache-type-v TYPE   V\n      allowed values: f16, turbo2,\n      turbo3, turbo4\n"
        "-ctkd, --cache-type-k-draft TYPE   K\n      allowed values: turbo2, turbo3, turbo4\n"
    )
    found = support.cache_type_findings("it", parse_help(text), target_named("turboquant"))
    assert causes(found) == ["it does not take turbo2, turbo3, turbo4 for the K cache."]


def test_a_flag_that_is_listed_as_removed_is_absent():
    assert parse_help("--draft, --draft-max N    the argument has been\n     removed. use --spec-draft-n-max") == {}


def test_vllms_argparse_help():
    parser = argparse.ArgumentParser(usage="vllm serve [model_tag] [options]")
    parser.add_argument("--dtype", choices=["auto", "half"], help="- auto: see\n--other")
    parser.add_argument("--speculative-config", "-sc")
    parser.add_argument("--enforce-eager", action=argparse.BooleanOptionalAction)
    parser.add_argument("--tool-call-parser", metavar="{a,b} or name registered in --tool-parser-plugin")
    options = parse_help("INFO starting\n" + parser.format_help())
    good = ["org/model", "--dtype=half", "--no-enforce-eager", "--speculative-config.method", "mtp", "-sc", "{}"]
    assert not causes(support.flag_findings("it", options, [*good, "--tool-call-parser", "plugin"]))
    assert len(causes(support.flag_findings("it", options, ["--dtype", "int", "--other", "--tool-parser-plugin"]))) == 3


@given(st.dictionaries(NAMES, st.lists(NAMES, unique=True, max_size=12), max_size=5), st.integers(20, 70))
def test_allowed_values_survive_any_wrapping(flags, width):
    text = ""
    for name, values in flags.items():
        about = f"about it allowed values: {', '.join(values)} (default: x)" if values else "about it"
        text += f"-{name},  --{name} TYPE\n" + textwrap.indent(textwrap.fill(about, width), " " * 40) + "\n"
    expected = {dash + name: HelpOption(True, tuple(values)) for name, values in flags.items() for dash in ("-", "--")}
    assert parse_help(text) == expected


@given(st.dictionaries(NAMES, st.lists(NAMES, unique=True, min_size=1, max_size=6), max_size=5))
def test_argparse_choices_are_read_back(flags):
    parser = argparse.ArgumentParser(add_help=False, usage="x")
    for name, values in flags.items():
        parser.add_argument(f"--{name}", f"-{name}", choices=values, help="Text.")
    expected = {dash + name: HelpOption(True, tuple(values)) for name, values in flags.items() for dash in ("-", "--")}
    assert parse_help(parser.format_help()) == expected


@given(
    st.lists(st.sampled_from([*"-,{}[]| \n\ra.\0é", "--", "\n--a", "   ", "allowed values: ", "\x1b[1m"]) | st.text())
)
def test_any_text_gives_only_well_formed_options(pieces):
    for flag, option in parse_help("".join(pieces)).items():
        assert flag.startswith("-") and flag.split() == [flag] and all(option.allowed)


@pytest.mark.parametrize(
    ("output", "code"),
    [
        ("x: error while loading shared libraries: libcuda.so.1: cannot open shared object", "driver-library-missing"),
        ("RuntimeError: Failed to infer device type, please set", "driver-library-missing"),
        ("x: error while loading shared libraries: libcudart.so.12: cannot open shared", "image-library-missing"),
        ("exec /app/llama-server: exec format error", "image-does-not-start"),
    ],
)
def test_start_failures_are_told_apart(output, code):
    assert support.start_failure("it", 127, output).code == code


def test_only_the_drivers_library_may_be_absent_from_a_cuda_image():
    linked = "\tlibcuda.so.1 => not found\n\tlibnccl.so.2 => not found\n\tlibm.so.6 => /lib/libm.so.6"
    assert causes(support.backend_findings("it", "CUDA", 0, linked)) == ["it lacks the library libnccl.so.2."]
