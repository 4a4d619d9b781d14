import json
from decimal import Decimal
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial_formats.errors import InputError
from fairtrial_project.project import Project
from fairtrial_project.schemas import json_schemas
from fairtrial_project.yaml_values import parse_yaml
from tests.project.sample import AGENT, APPS, BENCHMARK, ENVIRONMENT, VERIFIER

SCHEMAS = Path(__file__).parents[2] / "schemas"
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=9).filter("<<".__ne__), inner),
    max_leaves=12,
)


def read(text):
    return parse_yaml(text, "f.yaml")[0]


def test_a_project_is_found_from_a_folder_inside_it(sample):
    project = Project.find(sample.root / "environments/counter")
    assert (project.root, project.name) == (sample.root, "my-evals")


def test_outside_a_project_the_error_says_how_to_start_one(tmp_path):
    with pytest.raises(InputError, match="fairtrial init"):
        Project.find(tmp_path)


def test_every_problem_of_a_manifest_is_reported_with_its_line_and_the_nearest_key(sample):
    text = "apps:\n  counter:\n    pyton: app.py:Counter\nlimits:\n  max_turns: '20'\nruntme: {}\n"
    assert sample.write({ENVIRONMENT: text}).error().splitlines() == [
        f"{ENVIRONMENT}:3: apps.counter.pyton: Unknown key. Did you mean 'python'?",
        f"{ENVIRONMENT}:5: limits.max_turns: Expected a whole number, not '20'.",
        f"{ENVIRONMENT}:6: runtme: Unknown key. Did you mean 'runtime'?",
    ]


def test_wrong_names_in_several_files_are_reported_together(sample):
    sample.write({ENVIRONMENT: APPS.replace("app.py", "ap.py") + "on_reply: countr.hear\n"})
    sample.write({BENCHMARK: "environment: counter\nverifiers: [reachd]\ntasks: task.jsonl\n"})
    error = sample.error()
    for right in ("'app.py'", "'counter'", "'reached'", "'tasks.jsonl'"):
        assert f"Did you mean {right}?" in error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("limits: {max_turns: true}", "Expected a whole number, not true"),
        ("limits: {max_turns: 0}", "greater than or equal to 1"),
        ("limits: {max_cost_usd: cheap}", "Expected a number"),
        ("limits: {max_seconds: .inf}", "NaN and infinity"),
        ("limits:", "not an empty value"),
        ("runtime: {memory_mb: 1}", "greater than or equal to 32"),
        ("runtime: {variables: {A B: x}}", "Give a name"),
        ("runtime: {variables: {VERSION: 3.10}}", "Put the value in quotes"),
        ("runtime: {image: a, dockerfile: app.py}", "not both"),
        ("apps: {a.b: {python: 'app.py:C'}}", "is not a name"),
        ("apps: {a: {python: app.py}}", "FILE.py:NAME"),
        ("apps: {a: {python: 'app.py:C', network: [db]}}", "HOST:PORT"),
        ("apps: {a: {python: 'app.py:C', network: true}}", "none, public or a list"),
        ("apps: {a: {python: 'app.py:C', secrets: [A, A]}}", "listed twice"),
        ("instructions: policy.md", "policy.md does not exist"),
        ("- a list", "Expected a mapping"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(sample, text, cause):
    error = sample.write({ENVIRONMENT: text}).error()
    assert error.startswith(f"{ENVIRONMENT}:1: ") and cause in error


def test_a_key_pasted_for_its_name_is_not_repeated(sample):
    error = sample.add(AGENT, "endpoint: https://x.test\nendpoint_key: sk-abc-123\n").error()
    assert "endpoint_key" in error and "sk-abc" not in error


def test_a_manifest_cannot_steer_the_terminal(sample):
    assert "\x1b" not in sample.add(AGENT, '"\\e[2J": 1\n').error()


def test_money_is_exact(sample):
    sample.write({ENVIRONMENT: APPS + "limits: {max_cost_usd: 0.1}"})
    assert sample.plan().environment.limits.max_cost_usd == Decimal("0.1")


def test_scalars_follow_yaml_1_2_and_dates_stay_text():
    text = "[no, on, 2024-05-15, 12:30, 1_000, 010, 0o10, 0x1f, 1e3, ~, True, '1', !!str 2]"
    expected = ["no", "on", "2024-05-15", "12:30", "1_000", 10, 8, 31, 1e3, None, True, "1", "2"]
    assert read(text) == expected


def test_anchors_and_merges_are_expanded():
    assert read("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}")["b"] == {"p": 1, "q": 3}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\nb: 2\na: 3", ":3: The key 'a' is already on line 1"),
        pytest.param(BOMB, "Aliases make this file", id="bomb"),
        pytest.param(TOWER, "nested more than 64", id="tower"),
        pytest.param("[" * 5000, "nested more than 64", id="deep"),
        ("a: &x [*x]", "No complete value"),
        ("a: !!python/object/apply:os.getcwd []", "tag"),
        ("a: 1\n---\nb: 2", ":2: A second document"),
        ("a: 1\nb: [1, 2\nc: 3", "on line 2"),
        ("a:\xa01\nb: 2", "Line 1 has a no-break space"),
        ("a: 1\nb: \x00", ":2: This is not YAML"),
        ('a: "\\ud800"', "lone surrogate"),
        ('a: "\\UFFFFFFFF"', "not YAML"),
        ("a: 99999999999999999999", "64 bits"),
    ],
)
def test_hostile_or_broken_yaml_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_an_oversized_or_misencoded_manifest_is_refused(sample):
    assert "limit of 1 MB" in sample.write({AGENT: "#" * (2 << 20)}).error()
    assert f"{AGENT}:2: This is not UTF-8" in sample.write({AGENT: b"a: 1\nb: caf\xe9"}).error()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(VALUES)
def test_any_json_reads_as_the_same_value(value):
    assert read(json.dumps(value)) == value


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from([*"[]{}:,-?&*!|>'\"%#\n\t a1\\", "<<", "---", "%YAML 1.", ": "])))
def test_any_text_gives_a_value_or_a_located_error(pieces):
    try:
        json.dumps(read("".join(pieces)), allow_nan=False)
    except InputError as error:
        assert str(error).startswith("f.yaml:")


def test_the_committed_schemas_are_current():
    committed = {
        path.name.split(".")[0]: json.loads(path.read_text()) for path in SCHEMAS.iterdir()
    }
    assert committed == json_schemas(), "run: python -m fairtrial_project.schemas schemas"


@pytest.mark.parametrize(
    ("kind", "file"),
    [
        ("environment", ENVIRONMENT),
        ("verifier", VERIFIER),
        ("benchmark", BENCHMARK),
        ("agent", AGENT),
    ],
)
def test_a_schema_accepts_a_good_manifest_and_refuses_an_unknown_key(sample, kind, file):
    validator = jsonschema.Draft202012Validator(json_schemas()[kind])
    manifest = read((sample.root / file).read_text())
    assert validator.is_valid(manifest)
    assert not validator.is_valid({**manifest, "unknown": 1})
