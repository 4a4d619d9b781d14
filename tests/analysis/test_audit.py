import pytest

from tests.examples.projects import copy_example, fairtrial, prepare, prepared_airline
from tests.support.needs import public_data
from tests.support.projects import Project, act

SOLUTION = [act("add", n=10)]
CHECK = """
def check(episode):
    rule, answer = episode.task.info.get("rule"), episode.answer
    if rule == "says done":
        return "Done" in (answer or "")
    if rule == "says counter":
        return "counter" in (answer or "")
    if rule == "needs an answer":
        return answer.startswith("Ten")
    if rule == "luck" and episode.task.attempt == 2:
        return False
    return episode.apps["lab"].final["total"] == (10 if rule else episode.task.expected)
"""


def ruled(rule, reference=SOLUTION, **more):
    return {"info": {"rule": rule}, "reference": reference, **more}


def test_each_kind_of_fault_is_found_and_a_sound_task_has_none(lab):
    tasks = {
        "sound": {"reference": SOLUTION},
        "open": {},
        "reference_fails": {"reference": [act("add", n=9)]},
        "reference_flaky": ruled("luck"),
        "reference_invalid": {"reference": [act("ad", n=1), *SOLUTION]},
        "noop_passes": {"expected": 0, "reference": []},
        "canned_passes": ruled("says done", [{"reply": "Done"}]),
        "echo_passes": ruled("says counter", [{"reply": "counter"}]),
        "no_score": ruled("needs an answer", [{"reply": "Ten"}]),
        "app_error": {"reference": [act("add_then_raise", n=10)]},
        "in a file": ruled("sum", expected="k9x2m4q7"),
        "in a tool": ruled("sum", expected="Report what earlier episodes left behind"),
        "on arrival": ruled("sum", expected="z7y6x5w4"),
    }
    lab.tasks(*({"id": name, **task} for name, task in tasks.items())).verifier(CHECK)
    lab.harness("KEY = 'k9x2m4q7'")
    app = lab.root / "environments/lab/app.py"
    app.write_text(app.read_text().replace("lab is open.", "lab is open. Code z7y6x5w4."))

    done = lab.cli("audit", "--attempts", 2, "--json")
    found = {(each["task"], each["kind"]): each for each in done.json["findings"]}
    leaks = {"in a file": "main.py of the Harness", "in a tool": "tools", "on arrival": "Observ"}
    assert done.status == 1
    assert set(found) == {
        *((kind, kind) for kind in tasks if "_" in kind),
        *((task, "answer_leaks") for task in leaks),
    }
    for task, place in leaks.items():
        assert place in found[task, "answer_leaks"]["message"]
    assert [gap["tasks"] for gap in done.json["unchecked"]] == [["open"]]


def test_an_audit_leaves_no_failed_job_and_latest_is_still_the_last_run(lab):
    run = lab.tasks({"id": "open"}).run("-a", "noop").json["job_id"]
    audit = lab.cli("audit", "--json").json
    assert [gap["tasks"] for gap in audit["unchecked"]] == [["open"]]
    assert lab.cli("job", "show", "--json").json["job_id"] == run
    listed = lab.cli("job", "list").out
    assert "failed" not in listed and listed.count("succeeded (audit)") == len(audit["jobs"]) == 1


@pytest.mark.slow
def test_a_question_set_needs_no_reference_and_a_kind_can_be_ignored(tmp_path):
    project = Project(tmp_path).write(
        {
            "benchmarks/b/benchmark.yaml": "{tasks: t.csv, verifiers: [{match: number}]}",
            "benchmarks/b/t.csv": "instructions,expected\nWhat is 2 + 3?,5\nRound 7.0,7\n",
        }
    )
    done = project.cli("audit")
    assert (done.status, "echo_passes" in done.out) == (1, True)
    assert project.cli("audit", "--ignore", "echo_passes").status == 0


@pytest.mark.slow
def test_the_support_desk_is_sound(tmp_path):
    found = fairtrial(copy_example("support-desk", tmp_path), "audit", "--attempts", "1")
    assert (found["findings"], found["unchecked"]) == ([], [])


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_nineteen_airline_tasks_pass_with_no_work(tmp_path):
    project = Project(prepared_airline(tmp_path))
    done = project.cli("audit", "-b", "airline", "--attempts", 2, "--json")
    assert (done.status, done.json["tasks"], done.json["unchecked"]) == (1, 50, [])
    assert [finding["kind"] for finding in done.json["findings"]] == ["noop_passes"] * 19


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_humaneval_has_no_fault(tmp_path):
    project = copy_example("humaneval", tmp_path)
    assert prepare(project, public_data("humaneval")).returncode == 0
    found = fairtrial(project, "audit", "--attempts", "1")
    assert (found["tasks"], found["findings"], found["unchecked"]) == (164, [], [])
    assert found["scores"] == {"reference": 1, "noop": 0, "canned": 0, "echo": 0}
