"""`app add --traces`, and the replay Apps that it writes."""

import json
import re
import shutil
import subprocess
import sys
from copy import deepcopy
from pathlib import Path
from textwrap import dedent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial import InputError
from fairtrial_formats.connectors import RecordedCall
from fairtrial_importers.traces.importing import import_traces
from fairtrial_project.project import Project as Opened
from fairtrial_runner.connectors.timeline import Timeline
from tests.apps.rig import seen
from tests.importers import samples
from tests.importers.samples import ASK, CALLS, DONE, QUESTION, SYSTEM, YES, chat
from tests.support.needs import public_data
from tests.support.projects import Project, act, read_lines, script
from tests.support.upstream import Upstream

TABLE = "benchmarks/desk/tasks.jsonl"
SOURCES = """
    from fairtrial import Verdict

    def check(episode):
        calls = episode.apps["desk"].final["calls"]
        return Verdict(1, feedback=" ".join(call["source"] for call in calls))
"""


class Desk(Project):
    def add(self, content, max_tasks=1000, **options):
        self.write({"traces.jsonl": content})
        source = self.root / "traces.jsonl"
        return import_traces(Opened.find(self.root), "desk", source, max_tasks, **options)

    @property
    def rows(self):
        return read_lines(self.root / TABLE)

    def text(self, name):
        return (self.root / name).read_text()

    def files(self):
        paths = (path for path in self.root.glob("[bev]*/**/*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}

    def without_a_judge(self):
        manifest = {"check": "verify.py:check"}
        return self.write(
            {
                "verifiers/desk-judge/verifier.yaml": manifest,
                "verifiers/desk-judge/verify.py": SOURCES,
            }
        )


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "project")


def using(name, arguments, result, ask="Go on."):
    call = {"id": "c", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {
        "messages": [
            {"role": "user", "content": ask},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": result},
        ]
    }


def assert_is_the_sample(desk):
    (row,) = desk.rows
    get, close, _ = (act(name, **arguments) for name, arguments, _ in CALLS)
    assert (desk.text("environments/desk/instructions.md"), row["instructions"]) == (SYSTEM, ASK)
    assert row["reference"] == [get, {"reply": QUESTION}, close, get, {"reply": DONE}]
    assert [call["result"] for call in row["state"]["desk"]["calls"]] == ["open", "ok", "closed"]
    assert (row["state"]["user"], row["expected"]) == ({"messages": [YES]}, DONE)
    return row


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ([chat()], "openai"),
        (json.dumps([chat()], indent=1), "openai"),
        (
            b"\xef\xbb\xbf\r\n" + json.dumps(chat(), indent=2).replace("\n", "\r\n").encode(),
            "openai",
        ),
        (samples.chat_calls(), "openai"),
        (json.dumps(samples.legacy_chat(), indent=0), "openai"),
        ([samples.legacy_chat()] * 2, "openai"),
        ([samples.responses()], "openai-responses"),
        ([samples.anthropic()], "anthropic"),
        (json.dumps(samples.atif(), indent=2), "atif"),
        (samples.spans(), "opentelemetry"),
        ([samples.numbered_spans()], "opentelemetry"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_every_format_gives_the_same_task(desk, content, name):
    assert not desk.add(content).losses
    source = assert_is_the_sample(desk)["provenance"]
    assert (source["format"], source["file"]) == (name, "traces.jsonl")


def test_an_agent_s_span_takes_its_calls_from_the_tools_spans(desk):
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_ticket"}
    tool |= {"gen_ai.tool.call.arguments": {"id": 7}, "gen_ai.tool.call.result": "open"}
    agent = {"gen_ai.input.messages": [samples.spoken("user", ASK)]}
    desk.add(
        [
            samples.otlp(
                tool, agent | {"gen_ai.output.messages": [samples.spoken("assistant", DONE)]}
            )
        ]
    )
    assert desk.rows[0]["reference"] == [act("get_ticket", id=7), {"reply": DONE}]
    with pytest.raises(InputError, match="jsonl:1: These spans hold no messages"):
        desk.add([samples.otlp({"gen_ai.request.model": "m"})])


def test_each_system_gets_an_app_and_tools_keep_their_definitions(desk):
    defined = {"name": "mcp__github__get_issue", "description": "One issue."}
    defined["input_schema"] = {"type": "object", "properties": {"number": {"type": "integer"}}}
    first = using("mcp__github__get_issue", {"number": 1}, "a") | {"tools": [defined]}
    second = using("crm.addNote", {"text": "b", "tags": ["x"]}, {"saved": True})
    assert desk.add([first, second, using("crm.addNote", {"text": "c"}, "")]).apps == [
        "crm",
        "github",
    ]
    (issue,) = json.loads(desk.text("environments/desk/github/tools.json"))["tools"]
    assert (issue["description"], issue["read_only"]) == ("One issue.", True)
    (note,) = json.loads(desk.text("environments/desk/crm/tools.json"))["tools"]
    assert (note["read_only"], note["parameters"]["required"]) == (False, ["text"])
    assert note["parameters"]["properties"]["tags"] == {
        "type": "array",
        "items": {"type": "string"},
    }
    assert desk.rows[1]["state"]["crm"]["calls"][0]["result"] == '{"saved":true}'


def test_importing_again_adds_what_is_new_and_keeps_every_edit(desk):
    traces = [chat(id="a"), chat(id="b"), chat(id="c")]
    assert desk.add(traces, max_tasks=2).left_out == 1
    before = desk.files()
    assert (desk.add(traces, max_tasks=2).files, desk.files()) == ([], before)

    tools = json.loads(desk.text("environments/desk/desk/tools.json"))
    tools["tools"] = [tools["tools"][1] | {"description": "Edited."}]
    manifest = (
        "# Mine.\n" + desk.text("environments/desk/environment.yaml") + "limits: {max_turns: 7}\n"
    )
    edited = json.dumps(desk.rows[1] | {"instructions": "Edited."})
    edits = {
        "environments/desk/instructions.md": "Edited.",
        "environments/desk/user.py": "# Edited.",
    }
    desk.write({TABLE: edited, "environments/desk/desk/tools.json": tools, **edits})
    desk.write({"environments/desk/environment.yaml": manifest}).without_a_judge()
    more = [using("reopen", {}, "ok") | {"id": "b"}, using("crm.find", {}, "none") | {"id": "d"}]
    assert desk.add([*traces, *more]).new_tools == 2
    assert [row["id"][:2] for row in desk.rows] == ["b", "c", "b-", "d"]
    assert desk.text(TABLE).startswith(edited + "\n")
    after = json.loads(desk.text("environments/desk/desk/tools.json"))["tools"]
    assert [(t["name"], t["description"]) for t in after] == [
        ("get_ticket", "Edited."),
        ("reopen", ""),
    ]
    assert (
        desk.text("environments/desk/environment.yaml").replace("  crm:\n    replay: crm\n", "")
        == manifest
    )
    assert {name: desk.text(name) for name in edits} == edits
    assert "judge:" not in desk.text("verifiers/desk-judge/verifier.yaml")


def test_a_benchmark_that_was_deleted_is_imported_as_it_was(desk):
    desk.add([chat()])
    shutil.rmtree(desk.root / "benchmarks")
    assert not desk.add([chat()]).losses
    assert_is_the_sample(desk)


def test_messages_that_no_app_will_say_are_counted_and_a_private_table_stays_private(desk):
    own = {"apps": {"person": {"python": "a.py:Person"}}, "on_reply": "person.answer"}
    desk.write({"environments/desk/environment.yaml": own}).add([using("get", {}, "a")])
    (desk.root / TABLE).chmod(0o600)
    ((loss, count),) = desk.add([chat()]).losses.items()
    assert ("later messages" in loss, count) == (True, 1)
    assert (desk.root / TABLE).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "ids", [("a", "a", "a", "a"), ("a", "b", None, None), ("a", "b", None, "b")]
)
def test_atif_results_go_to_their_calls_when_ids_are_reused_or_absent(desk, ids):
    calls = [{"tool_call_id": ids[n], "function_name": f"f{n}"} for n in (0, 1)]
    results = [{"source_call_id": ids[2 + n], "content": f"f{n}"} for n in (0, 1)]
    step = {"source": "agent", "tool_calls": calls, "observation": {"results": results}}
    desk.add([samples.atif() | {"steps": [{"source": "user", "message": ASK}, step]}])
    calls = desk.rows[0]["state"]["desk"]["calls"]
    assert [(call["action"], call["result"]) for call in calls] == [("f0", "f0"), ("f1", "f1")]


def test_a_trace_that_a_data_frame_rewrote_or_rescored_is_the_same_trace(desk):
    desk.add([using("get", {"n": 7}, "a") | {"task_id": 3, "trial": 0, "reward": 0}])
    again = using("get", {"n": 7.0}, "a") | {"task_id": 3.0, "trial": "0", "reward": 1.0}
    assert desk.add([again]).files == []
    desk.add([again | {"trial": 1.0, "permissions": {"training": False}}])
    assert [(row["id"], row["group"]) for row in desk.rows] == [("3-0", "3"), ("3-1", "3")]
    assert desk.rows[1]["permissions"] == {"training": False}


def test_a_trace_that_no_export_would_train_on_shares_no_result(desk):
    desk.add(
        [
            using("get", {"n": n}, f"result {n}") | {"permissions": {"training": said}}
            for n, said in enumerate((True, False, "false", "no"))
        ]
    )
    shared = read_lines(desk.root / "environments/desk/desk/calls.jsonl")
    assert [call["result"] for call in shared] == ["result 0"]


def test_tools_whose_names_providers_refuse_stay_apart(desk):
    assert desk.add([using("查询", {}, "a"), using("删除", {}, "b")]).new_tools == 2
    with pytest.raises(InputError, match="would be one action"):
        desk.add([using("a b", {}, "a"), using("a_b", {}, "b")])


@pytest.mark.slow
def test_the_tracing_sdk_s_file_and_its_spans_can_be_imported(desk, tmp_path):
    traced = """
        import json, sys
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
        from fairtrial.tracing import Tracer

        trace.set_tracer_provider(provider := TracerProvider())
        provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
        with Tracer(sys.argv[1], text_in_spans=True) as tracer, tracer.trace("ticket"):
            for call in json.load(sys.stdin):
                tracer.record(call["request"], call["response"])
    """
    command, calls = [sys.executable, "-c", dedent(traced), tmp_path / "t"], samples.chat_calls()
    spans = subprocess.check_output(command, input=json.dumps(calls).encode())
    for place, content in ((desk, spans), (Desk(tmp_path / "b"), (tmp_path / "t").read_bytes())):
        place.add(content)
        assert_is_the_sample(place)


def test_broken_lines_are_named_and_nothing_is_written_unless_they_are_skipped(desk):
    good = json.dumps(chat())
    lines = [good[:40], good, "", '{"notes": 1}', '{"messages": [{"content": "x"}]}', "7", good]
    lines += [
        '{"messages": [{"role": "system", "content": "x"}]}',
        '{"messages": ' + "[" * 9999 + "}",
    ]
    desk.write({"traces.jsonl": "\n".join(lines)})
    finished = desk.cli("app", "add", "desk", "--traces", desk.root / "traces.jsonl")
    assert (finished.status, desk.files()) == (2, {})
    named = re.findall(r"traces.jsonl:(\d+): ", finished.err)
    assert sorted(named) == ["1", "4", "5", "6", "8", "9"]
    assert "--skip-broken" in finished.err
    assert len(desk.add("\n".join(lines), skip_broken=True).skipped) == 6
    assert_is_the_sample(desk)


def _paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _paths(value[key], (*path, key))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.data())
def test_a_damaged_trace_is_imported_or_refused_and_never_crashes(tmp_path_factory, data):
    makers = [chat, samples.anthropic, samples.responses, samples.atif, samples.numbered_spans]
    record = owner = deepcopy(data.draw(st.sampled_from(makers))())
    *above, last = data.draw(st.sampled_from([*_paths(record)][1:]))
    for key in above:
        owner = owner[key]
    owner[last] = data.draw(st.sampled_from([None, 1, "", "x", [], [1], {}, {"a": 1}]))
    desk = Desk(tmp_path_factory.mktemp("damaged"))
    try:
        assert desk.add([record]).new_tasks == 1
    except InputError as error:
        assert "traces.jsonl" in str(error)


def timeline(*calls):
    recorded = [RecordedCall(action=a, arguments={"id": n}, result=r) for a, n, r in calls]
    replay = Timeline(recorded, reads={"get"})
    return lambda action, number: replay.answer(action, {"id": number})


def test_a_read_moves_on_with_the_write_that_concerns_it():
    calls = [("get", 1, "old"), ("put", 2, "ok"), ("put", 1, "ok"), ("get", 1, "new")]
    ask = timeline(*calls)
    asked = [("get", 1), ("get", 1.0), ("put", 2), ("get", 1), ("put", 1), ("get", 1), ("get", 3)]
    assert [ask(*call) for call in asked] == ["old", "old", "ok", "old", "ok", "new", None]
    ask = timeline(*calls)
    assert [ask("put", 1), ask("get", 1)] == ["ok", "new"]


def test_a_read_does_not_show_a_write_that_the_agent_has_yet_to_make():
    ask = timeline(("put", 1, "ok"), ("get", 1, "new"), ("get", 2, "other"))
    asked = [("get", 1), ("get", 2), ("put", 1), ("get", 1)]
    assert [ask(*call) for call in asked] == [None, "other", "ok", "new"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["get", "put"]), st.integers(0, 2)), max_size=14))
def test_a_trace_played_in_order_gets_every_recorded_result(calls):
    ask = timeline(*((*call, str(n)) for n, call in enumerate(calls)))
    assert [ask(*call) for call in calls] == [str(n) for n in range(len(calls))]


def test_a_replay_answers_from_its_own_trace_then_from_others_and_marks_the_rest(desk):
    desk.add([chat(id="own"), using("get_ticket", {"id": 8}, "another's")])
    moves = [
        act("close_ticket", id=7),
        *(act("get_ticket", id=n) for n in (7, 8, 9)),
        "Sure?",
        "Bye.",
    ]
    desk.without_a_judge().write({"replies.jsonl": [{"task": "own", "replies": moves}]})
    trial = desk.run("--task", "own", "-m", "replay/replies.jsonl").trial
    never = "Error: this call was never recorded, so the replay has no result for it"
    assert seen(trial) == ["ok", "closed", "another's", never, YES, ""]
    (grade,) = trial.artifact("verifiers.json")["grades"]
    assert grade["feedback"] == "own_trace own_trace other_trace not_recorded"
    assert "provenance" not in str(trial.calls) and "traces.jsonl" not in str(trial.calls)


@pytest.mark.slow
@pytest.mark.guarantee("grader-is-out-of-reach")
@pytest.mark.guarantee("trials-are-independent")
def test_a_replay_gives_away_no_solution_and_nothing_of_a_restricted_trace(desk):
    solved = using("close_ticket", {"id": 7}, "ok", ask="Close 7.") | {"id": "solver"}
    solved["messages"] += using("get_ticket", {"id": 7}, "closed as SOLVED")["messages"][1:]
    solved["messages"].append({"role": "assistant", "content": "The EXPECTED answer."})
    private = using("get_ticket", {"id": 8}, "PRIVATE") | {"permissions": {"training": False}}
    desk.add([solved, private | {"id": "owner"}, using("get_ticket", {"id": 9}, "a") | {"id": "x"}])
    get, close = act("get_ticket", id=7), act("close_ticket", id=7)
    moves = [get, act("get_ticket", id=8), close, get, "Done."]
    replies = [{"task": row["id"], "replies": moves} for row in desk.rows]
    desk.without_a_judge().write({"replies.jsonl": replies})
    run = desk.run("-m", "replay/replies.jsonl", "--attempts", 2, "--concurrency", 1)
    never = "Error: this call was never recorded, so the replay has no result for it"
    told = {
        "solver": [never, never, "ok", "closed as SOLVED"],
        "owner": [never, "PRIVATE", "ok", never],
        "x": [never, never, "ok", never],
    }
    assert [seen(trial) for trial in run.trials] == [told[trial["task"]] for trial in run.trials]
    assert len(run.trials) == 6 and "EXPECTED" not in str([trial.calls for trial in run.trials])
    # An App's package is its Environment's folder.
    packaged = "".join(p.read_text() for p in desk.root.glob("environments/**/*") if p.is_file())
    assert not re.search("SOLVED|PRIVATE|EXPECTED|Close 7", packaged)


@pytest.mark.slow
def test_an_import_is_judged_and_the_job_s_own_records_can_be_imported(desk, tmp_path):
    desk.add([chat(permissions={"share": False})])
    first, *others = ([call[:2]] for call in CALLS)

    def respond(request):
        if request["model"] != "judge":
            return script(first, QUESTION, *others, DONE)(request)
        (criterion,) = request["response_format"]["json_schema"]["schema"]["required"]
        return json.dumps({criterion: {"reasoning": "It was closed.", "score": 1}})

    with Upstream(respond) as upstream:
        trial = desk.use(upstream).run("-m", "openai/test", "--judge-model", "openai/judge").trial
    assert trial["score"] == 1
    for file, name in (("calls.jsonl", "gateway"), ("atif-trajectory.json", "atif")):
        again = Desk(tmp_path / name)
        again.add((trial.execution / "artifacts" / file).read_bytes())
        assert assert_is_the_sample(again)["provenance"]["format"] == name
    desk.cli("job", "export", "latest", "--format", "chat", "--output", tmp_path / "chat.jsonl")
    (again := Desk(tmp_path / "export")).add((tmp_path / "chat.jsonl").read_bytes())
    assert assert_is_the_sample(again)["permissions"] == {"share": False}


@pytest.mark.slow
def test_the_tau_bench_conversations_replay_every_recorded_result(desk):
    source = Path(public_data("tau-bench"), "historical_trajectories/gpt-4o-airline.json")
    added = desk.cli("app", "add", "desk", "--traces", source, "--json").json
    assert (added["new_tasks"], added["new_tools"], added["losses"]) == (200, 14, {})
    before = desk.files()
    assert desk.cli("app", "add", "desk", "--traces", source).status == 0
    assert desk.files() == before

    trials = desk.without_a_judge().run("-a", "reference").by_task
    results = 0
    for run in json.loads(source.read_text()):
        steps = trials[f"{run['task_id']}-{run['trial']}"].steps
        recorded = [message["content"] for message in run["traj"] if message["role"] == "tool"]
        assert [step["observation"] for step in steps if step["app"] == "desk"] == recorded
        results += len(recorded)
    assert results == 1164
