from decimal import Decimal

import pytest

from fairtrial_project.project import Project
from fairtrial_project.resolve import resolve_environment
from tests.project.sample import AGENT, BENCHMARK, COUNTER, ENVIRONMENT, VERIFIER, WITH_HARNESS


def with_verifiers(sample, entries):
    return sample.write({BENCHMARK: COUNTER[BENCHMARK].replace("[reached]", entries)})


@pytest.mark.guarantee("opening-runs-no-code")
def test_a_project_resolves_although_its_code_would_exit_on_import(sample):
    plan = sample.write(WITH_HARNESS).plan(attempts=3, seed=7, budget_usd=Decimal("1.5"))
    assert (plan.project, plan.benchmark, plan.runtime) == ("my-evals", "count", "auto")
    assert (plan.attempts, plan.seed, plan.budget_usd) == (3, 7, Decimal("1.5"))
    assert plan.environment.apps[0].python == "app.py:Counter"
    assert plan.environment.limits.max_turns == 20
    assert plan.verifiers[0].check == "verify.py:check"
    assert plan.agents[0].harness.python == "loop.py:run"
    assert type(plan).model_validate_json(plan.to_json()) == plan


def test_an_entry_may_start_with_a_dot_and_a_slash(sample):
    assert (
        sample.write({VERIFIER: "check: ./verify.py:f"}).plan().verifiers[0].check == "verify.py:f"
    )


def test_an_environment_resolves_alone_to_what_a_job_gets(sample):
    alone = resolve_environment(Project.find(sample.root), "counter", "docker")
    assert (alone.environment, alone.runtime) == (sample.plan().environment, "docker")
    assert list(alone.packages) == [alone.environment.apps[0].sandbox.package]


def test_with_several_benchmarks_or_agents_the_error_lists_them(sample):
    sample.write({"benchmarks/b/benchmark.yaml": "", "agents/other.yaml": ""})
    assert "Benchmarks: b, count" in sample.error()
    assert "Agents: mine, other" in sample.error(benchmark="count")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"attempts": 0}, "--attempts must be at least 1, not 0"),
        ({"limit": -1}, "--limit must be at least 1"),
        ({"concurrency": 0}, "--concurrency must be at least 1"),
        ({"seed": 2**64}, "--seed must be at most"),
        ({"budget_usd": Decimal("NaN")}, "--budget-usd"),
        ({"budget_usd": Decimal(0)}, "--budget-usd"),
        ({"runtime": "a b"}, "--runtime"),
        ({"tasks": ["tem"]}, "Did you mean 'ten'?"),
        ({"benchmark": "cont"}, "Did you mean 'count'?"),
        ({"benchmark": "../count"}, "There is no Benchmark"),
        ({"agents": ["mien"]}, "Did you mean 'mine'?"),
        ({"agents": ["mine", "mine"]}, "given twice"),
        ({"agents": ["openai/gpt-5"]}, "Pass it with --model"),
        ({"models": ["mine"]}, "Pass it with --agent"),
        ({"models": ["gpt-5"]}, "is not openai/NAME"),
        ({"models": ["openai/"]}, "is not openai/NAME"),
        ({"models": ["opnai/gpt-5"]}, "Did you mean 'openai/gpt-5'?"),
        ({"seats": {"1": "mine"}}, "has no party"),
    ],
)
def test_a_bad_flag_gets_one_clear_line(sample, flags, cause):
    (line,) = sample.error(**flags).splitlines()
    assert cause in line


def test_the_request_chooses_the_runtime_over_the_environment(sample):
    sample.add(ENVIRONMENT, "runtime: {provider: docker}")
    assert (sample.plan().runtime, sample.plan(runtime="jail").runtime) == ("docker", "jail")


def test_only_the_person_can_choose_local(sample):
    sample.add(ENVIRONMENT, "runtime: {provider: local}")
    assert "--runtime local" in sample.error()
    assert sample.plan(runtime="local").runtime == "local"


def test_resources_reach_every_sandbox_and_variables_no_verifier(sample):
    runtime = "runtime: {image: 'python:3.12', memory_mb: 64, disk_mb: 9, variables: {PORT: 80}}"
    app, verifier, harness = sample.write(WITH_HARNESS).add(ENVIRONMENT, runtime).plan().sandboxes
    for sandbox in (app, verifier, harness):
        assert sandbox.image == "python:3.12"
        assert (sandbox.resources.memory_mb, sandbox.resources.disk_mb) == (64, 9)
    assert app.variables == harness.variables == {"PORT": "80"}
    assert verifier.variables == {}


def test_instructions_are_text_or_a_file(sample):
    sample.write({"environments/counter/policy.md": "Be kind.\r\n"})
    sample.add(ENVIRONMENT, "instructions: policy.md").add(AGENT, "instructions: Read policy.md")
    plan = sample.plan()
    assert plan.environment.instructions == "Be kind.\n"
    assert plan.agents[0].instructions == "Read policy.md"


def test_a_question_set_takes_instructions_and_limits_and_needs_no_sandbox(sample):
    extra = "instructions: Be brief.\nlimits: {max_turns: 1}\n"
    assert sample.add(BENCHMARK, extra).error().count("belongs in its environment.yaml") == 2
    sample.write({"benchmarks/count/t.csv": "instructions,expected\n1+1?,2"})
    plan = sample.write({BENCHMARK: extra + "tasks: t.csv\nverifiers: [{match: number}]"}).plan()
    assert (plan.environment.instructions, plan.environment.limits.max_turns) == ("Be brief.", 1)
    assert plan.sandboxes == ()


def test_a_benchmarks_weight_overrides_the_verifiers_own(sample):
    sample.add(VERIFIER, "weight: 3\nmax_seconds: 5")
    assert [(v.weight, v.max_seconds) for v in sample.plan().verifiers] == [(3, 5)]
    with_verifiers(sample, "[{name: reached, weight: 0}, {match: exact}, {match: exact, name: b}]")
    weights = {verifier.name: verifier.weight for verifier in sample.plan().verifiers}
    assert weights == {"reached": 0, "exact": 1, "b": 1}


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("[]", "None gives a score"),
        ("[steps]", "None gives a score"),
        ("[steps, {name: reached, weight: 0}]", "sum to 0"),
        ("[reached, reached]", "Two Verifiers are named"),
        ("[{match: exakt}]", "Did you mean 'exact'?"),
        ("[{name: reached, weight: -1}]", "greater than or equal to 0"),
        ("[{weight: 1}]", "Give a Verifier's `name`"),
    ],
)
def test_verifiers_that_cannot_give_a_score_are_refused(sample, entries, cause):
    sample.write({"verifiers/steps/verifier.yaml": "reward: r.py:r", "verifiers/steps/r.py": ""})
    assert cause in with_verifiers(sample, entries).error()


@pytest.mark.parametrize(
    ("seats", "names"), [("3", ("1", "2", "3")), ("[north, south]", ("north", "south"))]
)
def test_seats_are_a_count_or_a_list(sample, seats, names):
    plan = sample.add(ENVIRONMENT, f"party: {{seats: {seats}, shared: true}}").plan()
    assert (plan.environment.seats, plan.environment.shared_seats) == (names, True)
    assert plan.opponents == {}


def test_fixed_seats_become_opponents_and_the_request_overrides_them(sample):
    sample.add(ENVIRONMENT, "party: {seats: {a: null, b: mine, c: mine}}")
    plan = sample.plan(models=["openai/x"], seats={"c": "anthropic/y"})
    assert [agent.name for agent in plan.agents] == ["openai/x"]
    assert {seat: a.name for seat, a in plan.opponents.items()} == {"b": "mine", "c": "anthropic/y"}
    assert "Leave one free" in sample.error(seats={"a": "mine"})
    assert "There is no seat 'd'" in sample.error(seats={"d": "mine"})


@pytest.mark.parametrize(
    ("seats", "cause"),
    [
        ("1", "2 to 100 seats"),
        ("1000000000000", "2 to 100 seats"),
        ("[a, a]", "listed twice"),
        ("{a: mine, b: mine}", "Leave one free"),
        ("{a: null, b: mien}", "party.seats.b: There is no Agent named 'mien'"),
    ],
)
def test_a_party_that_cannot_play_is_refused(sample, seats, cause):
    assert cause in sample.add(ENVIRONMENT, f"party: {{seats: {seats}}}").error()
