import csv
import json
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial_exports.exporting import export_job
from fairtrial_exports.junit import _add
from fairtrial_exports.selection import Selection
from fairtrial_exports.table import cell
from fairtrial_formats.errors import FairtrialError, InputError
from tests.examples.test_atif import objections
from tests.exports.conftest import LICENSED
from tests.support.projects import read_lines
from tests.support.upstream import Upstream
from tests.support.vllm import vllm


@pytest.fixture
def exported(source, tmp_path):
    return lambda form, *only: export_job(Selection(source.job, *only), form, tmp_path / form)


def check_labels(labels, source):
    assert (labels["job_id"], labels["status"]) == (source.job.name, "succeeded")
    assert (labels["trust"], labels["permissions"]) == ("self_reported", LICENSED["permissions"])
    assert labels["provenance"]["task"] == LICENSED["provenance"]


def decoded(labels):
    return labels | {name: json.loads(labels[name]) for name in LICENSED}


def test_csv_has_every_trial_and_no_formula(source, tmp_path):
    done = source.cli("job", "export", "-a", "a", "-o", tmp_path / "out.CSV", "--json")
    assert (done.json["format"], done.json["trials"]) == ("csv", 4)
    with open(done.json["path"], encoding="utf-8-sig", newline="") as file:
        rows = {row["task"]: row for row in csv.DictReader(file)}
    check_labels(decoded(rows["solved"]), source)
    assert rows["'@nasty<"]["answer"].startswith("'=HYPERLINK") and rows["solved"]["score:total"]
    assert [rows["died"][name] for name in ("score", "cost_usd", "error")] == ["", "", "app_died"]


@settings(max_examples=100, derandomize=True)
@given(st.text("=+-@ \t\r\n1.a\x00"), st.text(st.characters(), max_size=20))
def test_any_text_stays_text_in_a_cell_and_in_xml(start, rest):
    if (text := cell(start + rest)).lstrip().startswith(tuple("=+-@")):
        float(text)
    root = ElementTree.Element("root")
    _add(root, "case", start + rest, name=start + rest)
    assert len(ElementTree.fromstring(ElementTree.tostring(root, "utf-8"))) == 1


def test_a_long_cell_is_cut_even_if_it_holds_json():
    assert len(cell("x" * 40_000)) == len(cell({"source": "x" * 40_000})) == 32_001


def test_junit_tells_failures_from_trials_with_no_score(source, exported):
    (suite,) = ElementTree.parse(exported("junit", ["a"]).path).getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["4", "1", "1"]
    cases = {case.get("name"): case for case in suite}
    assert "]]></failure>&" in cases["@nasty<"].find("failure").text
    assert cases["died"].find("error").get("message") == "No score: app_died"
    labels = {each.get("name"): each.get("value") for each in cases["solved"].iter("property")}
    check_labels(decoded(labels), source)


def test_chat_holds_what_was_said_and_honours_permissions(source, exported):
    done = exported("chat", (), 1)
    assert done.left_out == {"its Task's permissions forbid training": 2}
    model, reference = read_lines(done.path)
    for line, answer in ((model, "Done."), (reference, "Ten.")):
        system, user, call, result, last = line["messages"]
        assert (system["content"], last["content"]) == ("Be exact.", answer)
        assert user["content"] == "Raise the counter to 10.\n\nThe lab is open."
        assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == {"n": 10}
        assert (result["tool_call_id"], result["content"]) == (call["tool_calls"][0]["id"], "10")
        assert line["tools"][0]["function"]["name"] == "add" and "weight" not in call
        check_labels(line["metadata"], source)
    died = read_lines(exported("chat", ["a"]).path)[-1]["metadata"]
    assert (died["status"], died["score"]) == ("failed", None)


@pytest.mark.slow
def test_a_branched_conversation_counts_each_reply_once_and_tokens_carry_rewards(lab, tmp_path):
    lab.verifier("def check(e): return True\ndef reward(s): return 0.5", reward="verify.py:reward")
    harness = """
        async def run(seat):
            def user(text):
                return {"role": "user", "content": text}
            start = [user("example"), {"role": "assistant", "content": "given"}, user("one")]
            start.append(await seat.complete(start))
            await seat.complete([*start, user("two")])
            await seat.complete([*start, user("three")])
            await seat.act("add", {"n": 10})
    """
    lab.harness(harness, {"model": "openai/m"})
    with Upstream(vllm(lambda body: body["messages"][-1]["content"].upper())) as upstream:
        assert lab.use(upstream).run("-a", "custom", "--train").status == 0
    chats = lab.cli("job", "export", "--format", "chat", "--output", "-").out.splitlines()
    weights = [
        {m["content"]: m.get("weight", 1) for m in json.loads(chat)["messages"][1::2]}
        for chat in chats
    ]
    assert weights == [{"given": 0, "ONE": 0, "TWO": 1}, {"given": 0, "ONE": 1, "THREE": 1}]

    assert lab.cli("job", "export", "-o", tmp_path / "a.tokens.jsonl").status == 0
    (record,) = read_lines(tmp_path / "a.tokens.jsonl")
    sampled = [
        (bytes(sequence["token_ids"][sample["start"] : sample["end"]]), sample["reward"])
        for sequence in record["sequences"]
        for sample in sequence["samples"]
    ]
    assert sampled == [(b"ONE$", None), (b"TWO$", None), (b"THREE$", 0.5)]
    assert (record["step_rewards"][0]["reward"], record["metadata"]["score"]) == (0.5, 1)


def test_atif_is_a_labelled_file_for_each_trial(source, exported):
    folder, solved = exported("atif").path, source.result["trials"][0]
    atif = json.loads((folder / f"{solved['trial_id']}.json").read_text())
    check_labels(atif["extra"]["fairtrial"], source)
    assert atif["steps"][-1]["message"] == "Done."
    with pytest.raises(InputError, match="new or empty folder"):
        exported("atif")


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_harbor_accepts_the_exported_atif(exported):
    files = list(exported("atif").path.iterdir())
    assert len(files) >= 6 and objections(files) == []


@pytest.mark.parametrize(
    ("form", "only", "cause"),
    [
        ("tokens", (), "--train"),
        ("bundle", (["a"],), "whole Job"),
        ("csv", (["b"],), "a, reference"),
    ],
)
def test_an_export_that_is_refused_leaves_the_old_file(exported, tmp_path, form, only, cause):
    (tmp_path / form).write_text("old")
    with pytest.raises(InputError, match=cause):
        exported(form, *only)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_export_cannot_overwrite_evidence(source):
    with pytest.raises(InputError, match="among the stored Jobs"):
        export_job(Selection(source.job), "csv", source.job / "result.json")


def test_a_record_whose_calls_form_a_cycle_is_refused(source, tmp_path):
    job = shutil.copytree(source.job, tmp_path / "store/jobs" / source.job.name)
    for record in job.rglob("calls.jsonl"):
        record.write_text(record.read_text().replace('"extends":0', '"extends":1'))
    with pytest.raises(FairtrialError, match=r"calls\.jsonl: it is damaged"):
        export_job(Selection(job), "chat", tmp_path / "out")
