import pytest

from fairtrial_analysis.changes import Change
from fairtrial_analysis.diagnosis import diagnose
from fairtrial_analysis.drift import drift
from fairtrial_analysis.patterns import find_patterns
from fairtrial_cli.report import _shown_ks
from fairtrial_formats.trajectory import ToolUse
from fairtrial_project.project import Project
from fairtrial_project.resolve import JobRequest, resolve_job
from fairtrial_scores.estimates import reported_ks
from tests.support.projects import act
from tests.workspaces.rig import workshop


@pytest.fixture
def diagnosed(played):
    def of(task, lab=played):
        return diagnose(lab.root / ".fairtrial/jobs" / played.job / "trials" / played.ids[task])

    return of


def test_job_show_groups_failures_by_their_earliest_cause(played):
    groups = played.cli("job", "show", "--json").json["failures"]
    assert {group["agent"] for group in groups} == {"weak"}
    assert [(group["cause"], group["trials"]) for group in groups] == [
        ("took no action", 7),
        ("fell short on total", 2),
        ("ran out of turns", 1),
        ("an App raised an exception", 1),
        ("no score: app_died", 1),
    ]
    assert groups[2]["example"] == played.ids["turns"]


def test_the_diagnosis_goes_from_the_execution_to_the_grade(played):
    out = played.cli("trial", "diagnose", played.ids["refused"]).out
    places = [
        out.index(line)
        for line in (
            "break?\n  No.",
            "what the project holds now",
            "First Observation: The lab is open.",
            "Repeated error: add failed 2 times, in actions 1 to 3",
            "The Agent chose to stop.",
            "lab/total: 0 → 3",
            "Verifier total: 0.000",
        )
    ]
    assert places == sorted(places)


def test_breakage_loops_and_limits_are_named(diagnosed):
    assert "KeyError" in diagnosed("crash").breakage[0]
    assert "app_died" in diagnosed("died").breakage[0]
    (loop,) = diagnosed("loop").patterns
    assert (loop.kind, loop.tools, loop.times) == ("loop", ("peek", "put"), 3)
    assert diagnosed("loop").state_changes == [Change("lab/rows/a", None, "b")]
    counting = diagnosed("turns")
    assert (counting.stop, counting.patterns) == ("It reached the limit of 8 turns.", [])


def test_what_changed_in_the_project_since_is_named(diagnosed, copy):
    copy.tasks({"id": "loop", "expected": 0}).verifier("def check(episode): return True")
    fields = [change.field for change in diagnosed("loop", copy).changed_since]
    assert fields == ["task.expected", "verifiers.total.code"]
    assert "turns" in diagnosed("turns", copy).not_compared


def test_the_folders_of_other_tasks_are_no_change(tmp_path):
    tasks = {name: {"state": {"shell": {"folder": name}}} for name in "ab"}
    shop = workshop(tmp_path, tasks, "").write({f"benchmarks/shop/{n}/file": n for n in tasks})
    ran = resolve_job(Project.find(tmp_path), JobRequest(agents=["noop"]), {})
    shop.write({"benchmarks/shop/b/file": "edited"})
    changes = [drift(tmp_path, ran.plan, "noop", task) for task in ran.read_tasks()]
    assert [[change.field for change in each] for each in changes] == [[], ["task.state"]]


@pytest.mark.parametrize(
    ("tools", "loops"),
    [
        ("aab", []),
        ("xaaaaaaaay", [(2, 9, 8)]),
        ("abcabcabcab", [(1, 11, 3)]),
        ("aaabaaabaaab", [(1, 12, 3), (1, 3, 3), (5, 7, 3), (9, 11, 3)]),
    ],
)
def test_each_loop_is_found_once_at_its_shortest_cycle(tools, loops):
    found = find_patterns([ToolUse(id="", tool=tool, arguments={}) for tool in tools])
    assert [(loop.first, loop.last, loop.times) for loop in found] == loops


@pytest.mark.parametrize("attempts", [9, 16, 200, 100_000])
def test_the_table_of_attempts_fits_a_terminal(attempts):
    shown = _shown_ks([str(k) for k in reported_ks(attempts)])
    assert (shown[0], shown[-1]) == ("1", str(attempts)) and 4 <= len(shown) <= 8


@pytest.mark.slow
def test_a_trial_of_ten_thousand_steps_is_paged(lab):
    lab.environment().tasks({"id": "long", "reference": [act("add", n=n) for n in range(10_000)]})
    assert lab.run("-a", "reference").trial["actions"] == 10_000
    ends = lab.cli("trial", "show", "latest").out
    assert "pages 2 to 100 of 101" in ends and '{"n":9999}' in ends and len(ends) < 10_000
    page = lab.cli("trial", "show", "latest", "--page", 51).out
    assert page.count("→ add") == 100 and '5001. agent\n  → add {"n":4999}' in page
    assert len(lab.cli("trial", "show", "latest", "--page", 2, "--json").json["turns"]) == 100
    assert lab.cli("trial", "show", "latest", "--page", 102).status == 2
    assert lab.cli("trial", "show", "latest", "--full").out.count("→ add") == 10_000
    assert len(lab.cli("trial", "diagnose", "latest").out.splitlines()) < 60
