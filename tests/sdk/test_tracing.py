"""The tracing SDK, under the official clients, and the spans of the services."""

import asyncio
import inspect
import json
import socket
import subprocess
import sys

import anthropic
import httpx2
import openai
import pytest

import fairtrial
from fairtrial import tracing
from tests.apps.rig import service
from tests.gateway.alone import OWN_KEY, Home
from tests.gateway.rig import HELLO
from tests.gateway.sdks import SDKS
from tests.gateway.speaking import PROTOCOLS, Say, chat_reply, responses_reply, speaking
from tests.support.collector import Collector
from tests.support.projects import read_lines, script
from tests.support.upstream import Failure, Upstream

WEATHER = Say(calls=[("weather", {"city": "Oslo"})])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "traces.jsonl"


def client_of(provider, kind=openai.OpenAI, url=None):
    http = httpx2.AsyncClient if kind.__name__.startswith("Async") else httpx2.Client
    url = url or provider.base_url
    url = url.removesuffix("/v1") if "Anthropic" in kind.__name__ else url
    http_client = http(trust_env=False, verify=False)
    return kind(base_url=url, api_key=OWN_KEY, max_retries=0, http_client=http_client)


def ask(client, text="Hello", **options):
    messages = [{"role": "user", "content": text}]
    return client.chat.completions.create(model="small", messages=messages, **options)


def texts(line):
    return [message["content"] or None for message in line["messages"]]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_tool_loop_in_any_protocol_is_one_conversation(path, protocol, stream):
    tracer = fairtrial.Tracer(path)
    kind = anthropic.AsyncAnthropic if protocol == "messages" else openai.AsyncOpenAI
    with Upstream(speaking(WEATHER, Say("Rain."))) as provider:
        sdk = SDKS[protocol](client=tracer.wrap(client_of(provider, kind)))
        with tracer.trace("forecast", user=7):
            heard = await sdk.say("Weather?").ask(stream)
            tracer.event("looked_up", cities={"Oslo"})
            sdk.answer([(heard.calls[0][0], "wet")])
            assert (await sdk.ask(stream)).text == "Rain."
    (line,) = read_lines(path)
    assert texts(line) == ["Answer briefly.", "Weather?", None, "wet", "Rain."]
    called = line["messages"][2]["tool_calls"][0]["function"]
    assert (called["name"], json.loads(called["arguments"])) == WEATHER.calls[0]
    assert [tool["function"]["name"] for tool in line["tools"]] == ["weather"]
    assert (line["key"], line["calls"], line["attributes"]) == ("forecast", 2, {"user": 7})
    assert line["events"][0]["attributes"] == {"cities": ["Oslo"]}


async def test_traces_that_run_at_once_stay_apart(path):
    async def handle(name):
        with tracer.trace(name):
            await ask(client, name)
            tracer.event(name)

    with Upstream(lambda _: "Hi.") as provider, fairtrial.Tracer(path) as tracer:
        client = tracer.wrap(tracer.wrap(client_of(provider, openai.AsyncOpenAI)))
        await asyncio.gather(*map(handle, "abc"))
    found = [(each["key"], texts(each)[0], each["events"][0]["name"]) for each in read_lines(path)]
    assert sorted(found) == [("a",) * 3, ("b",) * 3, ("c",) * 3]


def test_failures_are_events_secrets_are_redacted_and_a_late_stream_is_kept(path):
    replies = speaking(Failure(429, "Slow down."), Say("Cut off.", dies=True), Say("Late."))
    tracer = fairtrial.Tracer(path, secrets={"PIN": "1234-5678"})
    with Upstream(replies) as provider:
        client = tracer.wrap(client_of(provider))
        with pytest.raises(KeyError), tracer.trace("flaky", pin="1234-5678"):
            with pytest.raises(openai.RateLimitError):
                ask(client)
            with pytest.raises((httpx2.HTTPError, openai.APIError)):
                list(ask(client, stream=True))
            late = ask(client, "It is 1234-5678", stream=True)
            raise KeyError("1234-5678")
        list(late)
    events, conversation = read_lines(path)
    kinds = [(each["name"], each["attributes"]["type"]) for each in events["events"]]
    assert kinds == [("call_failed", "429"), ("call_failed", "incomplete"), ("error", "KeyError")]
    assert texts(conversation) == ["It is [redacted:PIN]", "Late."]
    assert "1234-5678" not in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_stream_that_fails_after_its_trace_is_an_event(path):
    with Upstream(speaking(Say("Cut off.", dies=True))) as provider:
        tracer = fairtrial.Tracer(path)
        with tracer.trace("over"):
            late = ask(tracer.wrap(client_of(provider)), stream=True)
        with pytest.raises((httpx2.HTTPError, openai.APIError)):
            list(late)
    (line,) = read_lines(path)
    assert (line["key"], line["events"][0]["name"]) == ("over", "call_failed")


def test_a_reply_that_is_read_in_pieces_of_one_size_is_whole(path):
    with Upstream(lambda _: "Hi.") as provider, fairtrial.Tracer(path) as tracer:
        calls = tracer.wrap(client_of(provider)).chat.completions.with_streaming_response
        with calls.create(model="small", messages=HELLO) as reply:
            list(reply.iter_bytes(1 << 16))
    assert [texts(line) for line in read_lines(path)] == [["Hello", "Hi."]]


def test_a_reply_that_is_closed_between_pieces_is_recorded(path):
    with Upstream(lambda _: "Hi.") as provider, fairtrial.Tracer(path) as tracer:
        calls = tracer.wrap(client_of(provider)).chat.completions.with_streaming_response
        with calls.create(model="small", messages=HELLO) as reply:
            next(pieces := reply.iter_bytes(8))
    (line,) = read_lines(path)
    assert line["events"][0]["attributes"]["type"] == "incomplete"
    pieces.close()


def test_done_does_not_complete_a_stream_of_another_protocol(path):
    cut = b'data: {"type": "response.created", "response": {}}\n\ndata: [DONE]\n\n'
    with (
        service(lambda _: (200, cut, {"Content-Type": "text/event-stream"})) as provider,
        fairtrial.Tracer(path) as tracer,
    ):
        client = tracer.wrap(client_of(None, url=provider.url))
        list(client.responses.create(model="small", input="Hello", stream=True))
    (line,) = read_lines(path)
    assert line["events"][0]["attributes"]["type"] == "incomplete"


def test_a_response_that_names_the_previous_one_continues_it(path):
    result = [{"type": "function_call_output", "call_id": "call_0", "output": "wet"}]
    with fairtrial.Tracer(path) as tracer:
        first = responses_reply(WEATHER)
        tracer.record({"model": "m", "input": "Weather?"}, first, "responses")
        request = {"model": "m", "input": result, "previous_response_id": first["id"]}
        tracer.record(request, responses_reply(Say("Rain.")), "responses")
    assert [texts(line) for line in read_lines(path)] == [["Weather?", None, "wet", "Rain."]]


def test_calls_outside_a_trace_are_written_as_they_grow_old(path, monkeypatch):
    monkeypatch.setattr(tracing, "MAX_OPEN", 2)
    reply = openai.types.chat.ChatCompletion(**chat_reply(Say("Hi.")))
    with fairtrial.Tracer(path) as tracer:
        for _ in range(5):
            tracer.record({"model": "m", "messages": HELLO}, reply)
        assert len(read_lines(path)) == 3
    assert [texts(line) for line in read_lines(path)] == [["Hello", "Hi."]] * 5


def test_a_bad_path_is_refused_at_once_and_later_trouble_only_warns(path, tmp_path):
    with pytest.raises(fairtrial.InputError, match="Cannot write"):
        fairtrial.Tracer(tmp_path)
    with fairtrial.Tracer(path) as tracer:
        with pytest.raises(fairtrial.InputError, match="not a client"):
            tracer.wrap(object())
        with pytest.warns(UserWarning, match="could not record"):
            tracer.record({"model": "m"}, {})
        path.unlink()
        path.mkdir()
        with pytest.warns(UserWarning, match="IsADirectory"):
            tracer.event("lost")
        path.rmdir()


@pytest.mark.parametrize("text_in_spans", [False, True])
def test_spans_reach_a_collector_with_text_only_if_asked(monkeypatch, text_in_spans):
    with Collector() as collector, Upstream(speaking(WEATHER)) as provider:
        for name, value in collector.variables.items():
            monkeypatch.setenv(name, value)
        with fairtrial.Tracer(text_in_spans=text_in_spans) as tracer, tracer.trace("work", user=7):
            ask(tracer.wrap(client_of(provider)), "MARKER")
            tracer.event("rated", stars=5)
    call, work = collector.spans
    assert (call.name, call.parent, call.service) == ("chat small", work.id, "fairtrial-sdk")
    assert (work.attributes["user"], work.events) == (7, {"rated": {"stars": 5}})
    assert call.attributes["gen_ai.usage.output_tokens"] == 20
    assert (b"MARKER" in collector.content) == text_in_spans
    if text_in_spans:
        (reply,) = json.loads(call.attributes["gen_ai.output.messages"])
        assert reply["parts"][0]["arguments"] == {"city": "Oslo"}


@pytest.mark.slow
async def test_what_a_tracer_and_the_gateway_write_become_the_same_task(lab, tmp_path, path):
    home, exported = Home(tmp_path), tmp_path / "exported.jsonl"
    with Upstream(speaking(WEATHER, Say("Rain."))) as provider:
        home.env["OPENAI_BASE_URL"] = provider.base_url
        with home.serving() as gateway, fairtrial.Tracer(path) as tracer:
            client = client_of(None, anthropic.AsyncAnthropic, gateway.url)
            sdk = SDKS["messages"](client=tracer.wrap(client))
            sdk.answer([((await sdk.say("Weather?").ask(stream=True)).calls[0][0], "wet")])
            await sdk.ask(stream=False)
            tracer.event("rated", stars=5)
    home.cli("traces", "--output", exported)
    for name, source in (("sdk", path), ("exported", exported), ("raw", home.folder / "traces")):
        assert lab.cli("app", "add", name, "--traces", source).status == 0
        (task,) = read_lines(lab.root / "benchmarks" / name / "tasks.jsonl")
        assert "Weather?" in task["instructions"] and "wet" in json.dumps(task["state"])


@pytest.mark.slow
def test_the_gateways_span_falls_under_the_applications(tmp_path, monkeypatch):
    with Collector() as collector, Upstream(lambda _: "Hi.") as provider:
        for name, value in collector.variables.items():
            monkeypatch.setenv(name, value)
        home = Home(tmp_path, provider)
        home.env |= collector.variables
        with home.serving() as gateway, fairtrial.Tracer() as tracer:
            ask(tracer.wrap(client_of(None, url=f"{gateway.url}/v1")))
    spans = {span.service: span for span in collector.spans}
    assert spans["fairtrial-gateway"].parent == spans["fairtrial-sdk"].id


@pytest.mark.slow
def test_a_jobs_spans_make_one_trace_for_each_execution(lab):
    with Collector() as collector, Upstream(script([("add", {"n": 10})], "MARKER")) as provider:
        lab.use(provider).env |= collector.variables
        assert lab.run("-m", "openai/small", "--attempts", 2).status == 0
    executions = collector.named("execution")
    assert len({span.trace for span in executions}) == 2
    for execution in executions:
        spans = [span for span in collector.spans if span.trace == execution.trace]
        services = {span.service.removeprefix("fairtrial-") for span in spans}
        assert services >= {"orchestrator", "app-host", "gateway", "verifier"}
        assert sum(span.name == "chat openai/small" for span in spans) == 2
    assert b"MARKER" not in collector.content and b"sk-test" not in collector.content


@pytest.mark.slow
def test_a_collector_that_never_answers_holds_up_no_job(lab):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        lab.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        lab.env["OTEL_EXPORTER_OTLP_TIMEOUT"] = "3600"
        assert lab.replay(ten=["Done."]).status == 0


MANY_SPANS = """
import gc
from fairtrial_wire import telemetry

with telemetry.reporting_as("orchestrator"), telemetry.span("job", {}):
    for _ in range(10_000):
        with telemetry.span("execution", {}, parent={}):
            pass
    print(sum(type(each).__name__ in ("_Span", "ReadableSpan") for each in gc.get_objects()))
"""


@pytest.mark.slow
def test_spans_do_not_pile_up_behind_a_collector_that_never_answers(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        done = subprocess.run([sys.executable, "-c", MANY_SPANS], capture_output=True, check=True)
    assert 0 < int(done.stdout) < 3000
    assert len(done.stderr.splitlines()) < 50


def note(tracer, text):
    request = {"model": "m", "messages": [{"role": "user", "content": text}]}
    tracer.record(request, {"choices": [{"message": {"role": "assistant", "content": "Hi."}}]})


def test_a_decorated_function_is_a_trace_each_time_and_names_are_redacted(path):
    secret = "sesame-123456"
    with fairtrial.Tracer(path, secrets={"KEY": secret, "UNSET": None}) as tracer:

        @tracer.trace(f"for {secret}")
        async def answer(text):
            await asyncio.sleep(0)
            note(tracer, text)
            tracer.event(secret)

        async def both():
            await asyncio.gather(answer("a"), answer("b"))

        asyncio.run(both())
        tracer.trace(17)(note)(tracer, "c")
    assert [(line["key"], texts(line)[0], "events" in line) for line in read_lines(path)] == [
        ("for [redacted:KEY]", "a", True),
        ("for [redacted:KEY]", "b", True),
        ("17", "c", False),
    ]
    assert secret not in path.read_text()


@pytest.mark.slow
def test_a_forked_process_writes_only_its_own_calls(path):
    code = f"""import os, fairtrial
{inspect.getsource(note)}
tracer = fairtrial.Tracer({str(path)!r})
note(tracer, "parent")
os.wait() if os.fork() else note(tracer, "child")"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert [texts(line)[0] for line in read_lines(path)] == ["child", "parent"]
