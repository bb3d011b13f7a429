from qwenstack.engines import engine_for
from qwenstack.engines.llamacpp import native
from qwenstack.loading import load_recipe
from qwenstack.measure.speed.workload import Workload

OLD_HELP = (
    "--model --hf-repo --hf-file --batch-size --ubatch-size --cache-type-k --cache-type-v --threads --n-gpu-layers "
    "--split-mode --main-gpu --tensor-split --mmap --flash-attn <0|1>"
)


def settings(name, help_text):
    recipe = load_recipe(name, ["engine_version=b9246"] if name == "desktop-16gb" else [])
    engine = engine_for(recipe)
    flags = engine.dialect.read_flags(engine.launch(recipe).argv)
    argv, lacking = native.settings_argv(flags, engine.settings(recipe), help_text)
    return " ".join(argv[4:]), lacking


def test_a_split_stays_one_value():
    assert settings("turboquant", OLD_HELP) == (
        "--batch-size 2048 --ubatch-size 512 --cache-type-k q8_0 --cache-type-v turbo3 --threads 12 --n-gpu-layers 999 "
        "--split-mode layer --main-gpu 0 --tensor-split 10/16 --flash-attn 1",
        [],
    )


def test_fitting_carries_over_or_is_said_to_be_missing():
    argv, lacking = settings("desktop-16gb", OLD_HELP.replace("<0|1>", "<on|off|auto> --fit-target --fit-ctx"))
    assert (argv.partition("--mmap")[2], lacking) == (" 0 --flash-attn on --fit-target 1536 --fit-ctx 128000", [])
    assert settings("desktop-16gb", OLD_HELP)[1] == ["fit-target", "fit-ctx"]


def test_depths_are_run_on_the_shortest_prompt_and_within_the_context():
    commands = [" ".join(argv[:4]) for argv in native.workload_argvs(Workload().cases(16384)[0], 3)]
    assert commands == ["--n-prompt 512,2048,4096 --n-depth 0", "--n-prompt 512 --n-depth 8192"]


def test_log_lines_and_broken_rows_are_passed_over():
    row = '{"build_commit": "x", "n_prompt": 0, "n_gen": 8, "n_depth": 64, "samples_ts": [ 10, 12 ]}'
    (measurement,) = native.parse_output(f'ggml_cuda_init: found 1\n{row}\n{{"build_commit": "x"}}\n')
    assert (measurement.case.label, measurement.generation_speed.mean) == ("pp0 tg8 d64", 11)


def test_it_says_which_image_has_llama_bench():
    assert "ghcr.io/ggml-org/llama.cpp:full-cuda-b12407 has it" in native.where_to_get(
        load_recipe("desktop-16gb").image
    )
    assert "--fallback" in native.where_to_get(load_recipe("turboquant").image)
