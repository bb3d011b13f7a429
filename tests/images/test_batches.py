"""Our Dockerfile compiles small files in batches, and gives that up where a source does not allow it."""

import re

import pytest

CUDA = "ggml/src/ggml-cuda"
FILES = {
    "src/models/one.cpp": "int defined_one() { return 1; }",
    "src/models/two.cpp": "int defined_two() { return 2; }",
    "src/models/helped.cpp": "static int helper() { return 3; }\nint defined_helped() { return helper(); }",
    f"{CUDA}/acc.cu": "static int helper() { return 4; }\nint defined_acc() { return helper(); }",
    f"{CUDA}/pad.cu": "int defined_pad() { return 5; }",
    f"{CUDA}/turbo-wht.cu": "int defined_turbo() { return 6; }",
    f"{CUDA}/mmq.cuh": "static int unguarded() { return 7; }",
    f"{CUDA}/template-instances/mmq-instance-a.cu": '#include "../mmq.cuh"\nint defined_a() { return unguarded(); }',
    f"{CUDA}/template-instances/mmq-instance-b.cu": '#include "../mmq.cuh"\nint defined_b() { return unguarded(); }',
}
RETRY = "every file is now compiled by itself"


@pytest.fixture
def build_with(build, source, tag):
    # These tests read what the compile step prints, and Docker skips that step for a tree that it has built before.
    (source / "unique.txt").write_text(tag)

    def build_with(changes, exit_code=0):
        for name, text in (FILES | changes).items():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_text(text)
        return build("llamacpp", "--arch", "86", "--source", source, exit_code=exit_code).stderr

    return build_with


def units(look):
    return {unit.rpartition("/")[2] for unit in look()[0]["UNITS"].split(";")}


def test_every_file_is_compiled_and_only_known_ones_in_a_batch(build_with, look, engine, tag, source):
    said = build_with({})
    few_cores = engine.info()["NCPU"] <= 8
    instances = {"mmq-instance-a.batch.cu"} if few_cores else {"mmq-instance-a.cu", "mmq-instance-b.cu"}
    assert units(look) == {"one.batch.cpp", "helped.cpp", "acc.batch.cu", "turbo-wht.cu", *instances}
    names = engine.containers.run(tag, ["-aho", "defined_[a-z]*", "-r", "/app"], entrypoint="grep", remove=True)
    assert len(set(names.split())) == len(re.findall("defined_", str(FILES)))
    assert RETRY not in said and all((source / name).exists() for name in FILES)


def test_a_name_clash_in_a_batch_does_not_fail_the_build(build_with, look):
    said = build_with({f"{CUDA}/pad.cu": "static int helper() { return 5; }"})
    assert RETRY in said and {"acc.cu", "pad.cu", "one.cpp", "two.cpp"} <= units(look)


def test_the_error_shown_is_the_sources_own(build_with):
    said = build_with({f"{CUDA}/pad.cu": "static int helper() { return 5; }\nint broken = missing;"}, exit_code=1)
    assert re.search(rf"seen: /src/{CUDA}/pad.cu:2:\d+: error:.*missing", said)


def vision_models(source, second):
    """Two files in a unity group. The second can tell whether the first was compiled with it."""
    return {
        "CMakeLists.txt": (source / "CMakeLists.txt").read_text()
        + "add_subdirectory(tools/mtmd)\nadd_dependencies(llama-server mtmd)\n",
        "tools/mtmd/CMakeLists.txt": "add_library(mtmd SHARED models/one.cpp models/two.cpp)",
        "tools/mtmd/models/one.cpp": "static int helper() { return 1; }\nint one() { return helper(); }",
        "tools/mtmd/models/two.cpp": second,
    }


def test_files_listed_by_name_are_compiled_as_one_group(build_with, source):
    assert "did not compile" not in build_with(vision_models(source, "int two() { return helper(); }"))


def test_a_name_clash_in_a_group_leaves_the_batches_alone(build_with, look, source):
    said = build_with(vision_models(source, "static int helper() { return 2; }"))
    assert "its files are now compiled one by one" in said and "acc.batch.cu" in units(look)


def test_a_broken_file_in_a_group_shows_its_own_error(build_with, source):
    said = build_with(vision_models(source, "static int helper() { return 2; }\nint broken = missing;"), exit_code=1)
    assert re.search(r"seen: /src/tools/mtmd/models/two.cpp:2:\d+: error:.*missing", said)
