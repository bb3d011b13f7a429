import re


def test_a_proof_runs_every_step_and_leaves_nothing(demo, run, llama_image, tmp_path, xdg_home):
    result = run("prove", *demo.arguments(f"image={llama_image}", "context=600"), "--quick", "-o", tmp_path / "p.md")
    report = (tmp_path / "p.md").read_text()
    outcomes = dict(re.findall(r"^## (\w+): (\w+)$", report, re.MULTILINE))
    # Whether so small a model passes the checks is luck, but the exit code must follow.
    assert result.returncode == {"ok": 0, "failed": 1}[outcomes.pop("check")]
    assert outcomes == dict.fromkeys(["recipe", "doctor", "fit", "up", "verify", "bench", "log"], "ok"), report
    assert "generation t/s" in report
    assert demo.leftovers(xdg_home) == []


def test_without_docker_the_report_says_so(run):
    result = run("prove", "cpu-demo", env={"PATH": ""})
    assert (result.returncode, "failed at doctor" in result.stdout, "not installed" in result.stdout) == (1, True, True)
