import pytest

from tests.analysis.conftest import SOLVED, replayed


def test_a_real_drop_between_two_agents_closes_the_gate(played):
    done = played.cli("job", "compare", "--fail-if-worse", "--json")
    found = done.json
    assert (done.status, found["verdict"], found["difference"]) == (3, "worse", -1)
    assert done.err == "The candidate is worse beyond noise.\n"
    assert (found["tasks"], len(found["flipped"])) == (11, 11)
    assert found["bounds"] == pytest.approx([-1, -11 / 12])
    assert (found["condition_changes"], found["changed_tasks"]) == ([], [])


@pytest.mark.slow
def test_a_gain_passes_the_gate_and_the_report_names_what_clouds_it(played):
    done = played.cli("job", "compare", "latest", "-a", "weak", "-a", "good", "--fail-if-worse")
    assert done.status == 0
    for line in ("The candidate is better.", "Better on 11 Tasks", "baseline met 1 App error"):
        assert line in done.out


@pytest.mark.slow
def test_two_jobs_are_compared_on_shared_tasks_and_their_differences_are_named(played, copy):
    copy.environment(limits={"max_turns": 5})
    copy.tasks({"id": "loop"}, {"id": "turns", "expected": 11}, {"id": "new"})
    replayed(copy, good=dict.fromkeys(("loop", "turns", "new"), SOLVED)).run("-a", "good")
    done = copy.cli("job", "compare", played.job, "latest", "--fail-if-worse")
    assert done.status == 0
    for line in (
        "within noise",
        "too few to detect",
        "environment.limits.max_turns: 8 → 5",
        "1 Task changed, such as 'turns'",
        "10 Tasks that only the baseline has",
        "1 Task that only the candidate has",
    ):
        assert line in done.out

    copy.write(
        {"benchmarks/b/benchmark.yaml": {"tasks": "t.jsonl", "verifiers": [{"match": "exact"}]}}
    )
    copy.write({"benchmarks/b/t.jsonl": [{"id": "loop", "instructions": "?", "expected": "a"}]})
    copy.run("-b", "b", "-a", "noop")
    unrelated = copy.cli("job", "compare", played.job, "latest", "-a", "good", "-a", "noop")
    assert (unrelated.status, "no Task in common" in unrelated.err) == (2, True)


@pytest.mark.parametrize("agents", [["good"], pytest.param(["good", "x"], marks=pytest.mark.slow)])
def test_an_unclear_choice_of_agents_is_refused_with_their_names(played, agents):
    done = played.cli("job", "compare", *(f"--agent={agent}" for agent in agents))
    assert (done.status, "which has good, weak" in done.err) == (2, True)


@pytest.mark.slow
def test_a_regraded_job_is_read_as_the_regrade_left_it_here_and_after_an_import(played, copy, lab):
    copy.tasks(*({"id": task, "expected": 0} for task in played.ids))
    assert "regrade 1" in copy.cli("job", "regrade", "latest").out
    idle = copy.cli("trial", "diagnose", played.ids["idle0"], "--json").json
    assert (idle["expected"], idle["changed_since"], idle["grades"][0]["score"]) == (0, [], 1)

    fresh = copy.run("-a", "good", "--limit", 1).json["job_id"]
    assert copy.cli("job", "compare", played.job, fresh, "--json").json["condition_changes"] == []

    bundle, root = copy.root / "job.zip", copy.env["FAIRTRIAL_HOME"] + "/root.pub"
    assert copy.cli("job", "export", played.job, "-o", bundle).status == 0
    assert lab.cli("job", "import", bundle, "--root", root).status == 0
    assert lab.cli("job", "compare", "--json").json["verdict"] == "better"
    assert "imported" in lab.cli("job", "regrade", "latest").err
