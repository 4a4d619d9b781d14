import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairtrial_formats.plan import ReferenceAction, ReferenceReply
from tests.project.sample import BENCHMARK, TABLE

CSV = 'id,instructions,expected\n1,"Say a, then\nb",007\n2,Café?,oui\n'
ROWS = [
    {"id": 1, "instructions": "Say a, then\nb", "expected": "007"},
    {"id": "2", "instructions": "Café?", "expected": "oui"},
]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)
MAPPING = "{instructions: question, expected: answer}"


def questions(sample, name, content, columns="null"):
    manifest = f"tasks: {{file: {name}, columns: {columns}}}\nverifiers: [{{match: exact}}]\n"
    files = content if isinstance(content, dict) else {name: content}
    return sample.write({BENCHMARK: manifest} | {f"benchmarks/count/{n}": files[n] for n in files})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CSV),
        ("t.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("t.csv", '\nID;Instructions; EXPECTED ;\n\n1;"Say a, then\nb";007;\n;;;\n2;Café?;oui'),
        ("t.csv", f"```csv\n{CSV}```\n"),
        ("t.csv", "sep=,\nMy quiz,,\n" + CSV),
        ("t.csv", 'id, instructions, expected\n1, "Say a, then\nb", 007\n2, Café?, oui\n'),
        ("t.csv", 'expected,instructions\n007,"Say a, then\nb"\n\noui,Café?\n'),
        ("t.tsv", 'id\tinstructions\texpected\n1\t"Say a, then\nb"\t007\n2\tCafé?\toui\n'),
        ("t.jsonl", "\ufeff\r\n" + JSONL.replace("\n", "\r\n\r\n")),
        ("t.json", json.dumps(ROWS, indent=2, sort_keys=True, ensure_ascii=False)),
        (
            "t.yaml",
            "- instructions: |-\n    Say a, then\n    b\n  expected: '007'\n"
            "- {id: 2.0, instructions: 'Café?', expected: oui}\n",
        ),
        (
            "t",
            {
                "t/1/task.yaml": "expected: '007'",
                "t/1/instruction.md": "Say a, then\r\nb\r\n",
                "t/2/task.yaml": "instructions: Café?\nexpected: oui",
                "t/README.md": "Not a Task.",
            },
        ),
    ],
)
def test_the_same_tasks_have_one_digest_however_they_were_saved(sample, name, content):
    reference = questions(sample, "reference.jsonl", JSONL).plan()
    plan = questions(sample, name, content).plan()
    assert (plan.tasks, plan.benchmark_digest) == (reference.tasks, reference.benchmark_digest)
    assert [(task.id, task.expected) for task in sample.tasks()] == [("1", "007"), ("2", "oui")]


def test_the_order_of_keys_does_not_change_a_task(sample):
    first = sample.write({TABLE: '{"instructions": "x", "info": {"a": 1, "b": 2}}'}).plan()
    assert sample.write({TABLE: '{"info": {"b": 2, "a": 1}, "instructions": "x"}'}).plan() == first


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "Question,Answer,Solution,info\n1+1?,2,MARKER,MARKER\n"),
        ("t.jsonl", '{"question": "1+1?", "answer": "2", "id": "MARKER", "info": {"a": "MARKER"}}'),
    ],
)
def test_columns_that_a_mapping_leaves_out_reach_no_task(sample, name, content):
    (task,) = questions(sample, name, content, MAPPING).tasks()
    assert (task.id, task.instructions, task.expected) == ("1", "1+1?", "2")
    assert b"MARKER" not in task.to_json()


def test_a_list_of_columns_becomes_the_info(sample):
    columns = "{instructions: q, expected: a, info: [A1, B1]}"
    (task,) = questions(sample, "t.csv", "q,a,A1,B1\nPick,B,10,20\n", columns).tasks()
    assert task.info == {"A1": "10", "B1": "20"}


def test_state_info_and_reference_cells_hold_json(sample):
    table = (
        "instructions,state,info,reference,expected\n"
        'Go,"{""counter"": {""total"": 3}}","{""a"": 1}",'
        '"[{""action"": ""add""}, {""reply"": ""done""}]",[1]\n'
    )
    sample.write({"benchmarks/count/t.csv": table})
    sample.write({BENCHMARK: "environment: counter\nverifiers: [reached]\ntasks: t.csv"})
    (task,) = sample.tasks()
    assert (task.state, task.info, task.expected) == ({"counter": {"total": 3}}, {"a": 1}, "[1]")
    assert task.reference == (ReferenceAction(action="add"), ReferenceReply(reply="done"))


GOOD = '{"instructions": "x", "expected": 1}\n'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", CSV + "1,Again,x\n", "t.csv:5: id: '1' is already the id on line 2"),
        ("t.csv", "instructions,expected\n", "t.csv:1: The table is empty"),
        ("t.csv", "", "t.csv:1: The table is empty"),
        ("t.csv", "instructions,expected\na, b,c\n", "t.csv:2: A cell has no header"),
        ("t.csv", 'instructions,expected\na,1\n"b,2\nc,3\n', "t.csv:3: The quotes do not pair"),
        ("t.csv", "instructions,expected\na,\n", "t.csv:2: expected: A `match` Verifier needs"),
        ("t.csv", "instructions,expcted\na,1\n", "Did you mean 'expected'?"),
        ("t.csv", "instructions,expected,Expected\na,1,2\n", "Two columns are named"),
        ("t.csv", "instructions,expected,info\na,1,{oops\n", "t.csv:2: info: This is not JSON"),
        ("t.jsonl", GOOD + GOOD.replace("1", "NaN"), "t.jsonl:2: NaN"),
        ("t.jsonl", GOOD + GOOD.replace("1", "1e999"), "t.jsonl:2: NaN and infinity"),
        ("t.jsonl", GOOD + GOOD.replace("1", str(2**64)), "t.jsonl:2: An integer does not fit"),
        ("t.jsonl", GOOD + GOOD.replace("1", "9" * 5000), "t.jsonl:2: An integer does not fit"),
        ("t.jsonl", GOOD + GOOD.replace("1", '"\\udc00"'), "t.jsonl:2: '\\udc00' is a lone"),
        ("t.jsonl", GOOD + GOOD.replace("1", "[" * 500_000), "t.jsonl:2: Values are nested"),
        ("t.jsonl", GOOD.replace("1", "[" * 9000 + "]" * 9000), "t.jsonl:1: Values are nested"),
        ("t.jsonl", GOOD.replace("1", '1, "expected": 2'), "'expected' appears twice"),
        ("t.jsonl", GOOD.replace("1", '1, "id": 1.5'), "id: Expected text, not 1.5"),
        ("t.jsonl", GOOD.replace("1", '1, "id": "a\\nb"'), "on one line"),
        ("t.jsonl", GOOD.replace("1", '1, "state": {"a": {}}'), "The Benchmark has no Apps"),
        ("t.jsonl", GOOD.replace("1", '1, "reference": [{}]'), "reference[0]: Give exactly one"),
        ("t.jsonl", GOOD.replace('"x"', '" "'), "instructions: This cannot be empty"),
        ("t.jsonl", GOOD + "7\n", "t.jsonl:2: Expected a mapping"),
        ("t.json", f"[\n{GOOD},\n{{}}]", "t.json:4: instructions: This key is required"),
        ("t.json", f"[\n{GOOD}{GOOD}]", "t.json:3: This is not JSON"),
        ("t.json", GOOD, "name the file .jsonl"),
        ("t.json", "[]", "The table is empty"),
        ("t.yaml", "- instructions: x\n  expectd: 1\n", "t.yaml:2: expectd: Unknown key"),
        ("t.xlsx", "", "is not a .jsonl"),
        ("t", {"t/a/instruction.md": "x"}, "t/a/task.yaml does not exist"),
        ("t", {"t/a/instruction.md": "x", "t/a/task.yaml": "instructions: y"}, "Keep one"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_table_is_refused_with_its_line(sample, name, content, cause):
    assert cause in questions(sample, name, content).error()


@pytest.mark.parametrize(
    ("name", "content"),
    [("t.csv", "question,answers\na,1\n"), ("t.jsonl", '{"question": "a", "answers": 1}')],
)
def test_a_mapped_column_that_the_table_lacks_is_named(sample, name, content):
    assert "'answer'. Did you mean 'answers'?" in questions(sample, name, content, MAPPING).error()


def test_state_must_name_an_app(sample):
    sample.write({TABLE: '{"instructions": "x", "state": {"countr": {}}}'})
    assert "Did you mean 'counter'?" in sample.error()


def test_a_table_full_of_problems_gives_a_short_report(sample):
    lines = sample.write({TABLE: "oops\n" * 100_000}).error().splitlines()
    assert len(lines) == 21 and lines[-1] == "Only the first 20 problems are shown."


def test_tasks_are_selected_in_the_order_of_the_table(sample):
    sample.write({TABLE: GOOD * 5})
    assert [task.id for task in sample.tasks(tasks=["4", "2", "5"], limit=2)] == ["2", "4"]
    assert sample.plan(limit=1).benchmark_digest == sample.plan().benchmark_digest


CELL = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r")).filter(str.strip)


@settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(rows=st.lists(st.tuples(CELL, CELL), min_size=1), delimiter=st.sampled_from(",;\t"))
def test_any_cell_stays_the_text_that_it_was(sample, rows, delimiter):
    sheet = io.StringIO()
    csv.writer(sheet, delimiter=delimiter).writerows([("question", "answer"), *rows])
    tasks = questions(sample, "t.csv", sheet.getvalue(), MAPPING).tasks()
    assert [(task.instructions, task.expected) for task in tasks] == rows
