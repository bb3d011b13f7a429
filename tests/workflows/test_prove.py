import re


def test_a_proof_runs_every_step_and_leaves_nothing(demo, run, llama_image, tmp_path, xdg_home):
    result = run("prove", *demo.arguments(f"image={llama_image}"), "--quick", "-o", tmp_path / "p.md")
    report = (tmp_path / "p.md").read_text()
    outcomes = dict(re.findall(r"^## (\w+): (\w+)$", report, re.MULTILINE))
    # The rig's model is too small to call tools or to extract, and the proof must say so.
    steps = dict.fromkeys(["recipe", "doctor", "fit", "up", "verify", "bench", "log"], "ok") | {"check": "failed"}
    assert (result.returncode, outcomes) == (1, steps), report
    assert "generation t/s" in report
    assert demo.leftovers(xdg_home) == []


def test_without_docker_the_report_says_so(run):
    result = run("prove", "cpu-demo", env={"PATH": ""})
    assert (result.returncode, "failed at doctor" in result.stdout, "not installed" in result.stdout) == (1, True, True)
