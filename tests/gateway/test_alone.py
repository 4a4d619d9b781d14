"""`fairtrial gateway`, with no Job behind it."""

import asyncio
import json
import os
import resource
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import anthropic
import httpx2
import openai
import pytest

from fairtrial_gateway.alone import traces
from fairtrial_trust.redaction import Redactor
from tests.gateway.alone import OWN_KEY, Home
from tests.gateway.rig import HELLO, KEY
from tests.gateway.speaking import PROTOCOLS, Say, speaking
from tests.support.collector import Collector
from tests.support.processes import wait_until
from tests.support.projects import COMMAND, read_lines
from tests.support.upstream import Failure, Upstream

PRICE = ("--price", "small=0,1000")
A_CALL = Decimal("0.02")
"""At that price, the 20 tokens of every simulated reply."""


@pytest.fixture(scope="module")
def provider():
    with Upstream(None) as running:
        yield running


@pytest.fixture(scope="module")
def shared(provider, tmp_path_factory):
    with Home(tmp_path_factory.mktemp("alone"), provider).serving(*PRICE) as running:
        yield running


@pytest.fixture
def gateway(shared, provider):
    provider.respond = speaking(Say("Hi."))
    return shared


def code_of(reply):
    return reply.status_code, reply.json()["error"]["code"]


def test_the_official_sdks_need_only_a_base_url_and_a_key(gateway, provider):
    options = {"api_key": OWN_KEY, "http_client": gateway.http}
    first = openai.OpenAI(base_url=f"{gateway.url}/v1", **options)
    second = anthropic.Anthropic(base_url=gateway.url, **options)
    reply = first.chat.completions.create(model="small", messages=HELLO)
    assert reply.choices[0].message.content == "Hi." and reply._request_id.startswith("req_")
    assert first.responses.create(model="openai/small", input="Hello").output_text == "Hi."
    with second.messages.stream(model="small", messages=HELLO, max_tokens=9) as stream:
        assert stream.get_final_text() == "Hi."
    assert {headers["authorization"] for headers in provider.headers} == {f"Bearer {KEY}"}
    assert gateway.url.startswith("http://127.0.0.1:")


def test_only_the_health_check_answers_without_a_key(gateway):
    assert gateway.http.get("/health").status_code == 200
    for path in ("/metrics", "/v1/models", "/"):
        assert gateway.http.get(path).status_code == gateway.get(path, KEY).status_code == 401
    assert code_of(gateway.ask("wrong")) == (401, "invalid_api_key")


def test_a_key_is_stored_hashed_and_works_from_its_making_to_its_revoking(gateway):
    home = gateway.home
    key = home.cli("key", "create", "ana", "-m", "sm*").out.strip()
    assert gateway.ask(key).status_code == 200
    assert code_of(gateway.ask(key, model="large")) == (403, "model_not_allowed")
    assert code_of(gateway.ask(key, models=["large"])) == (403, "model_not_allowed")
    assert home.cli("key", "revoke", "ana").status == 0
    assert gateway.ask(key).status_code == 401
    (listed,) = (k for k in home.cli("key", "list", "--json").json["keys"] if k["name"] == "ana")
    assert (listed["revoked"], Decimal(listed["spent_usd"])) == (True, A_CALL)
    assert key.encode() not in home.stored_bytes()


def test_a_key_lists_the_models_that_it_may_call(gateway, provider):
    provider.respond = lambda _: {"data": [{"id": "small"}, {"id": "large"}]}
    for key, names in ((OWN_KEY, 2), (gateway.home.key("lister", models=["l*"]), 1)):
        listed = [each["id"] for each in gateway.get("/v1/models", key).json()["data"]]
        assert listed == ["openai/large", "openai/small"][:names]


def test_calls_that_race_for_a_keys_budget_stay_within_it(gateway):
    key = gateway.home.key("racer", "0.1")
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: gateway.ask(key, max_tokens=20), range(20)))
    assert sorted(reply.status_code for reply in replies) == [200] * 5 + [402] * 15
    assert code_of(gateway.ask(key, model="unpriced")) == (403, "unknown_price")


def test_usage_and_metrics_count_each_call_and_never_guess_a_cost(gateway, provider):
    key = gateway.home.key("counted", models=["*"])
    for protocol in PROTOCOLS:
        gateway.ask(key, protocol, stream=protocol != "chat")
    gateway.ask(key, model='un"priced')
    gateway.ask()
    provider.respond = lambda _: Failure(429, "Slow down.", {"retry-after": "7"})
    limited = gateway.ask(key)
    assert (limited.status_code, limited.headers["retry-after"]) == (429, "7")

    small, other = gateway.home.cli("usage", "--key", "counted", "--json").json["usage"]
    counts = [small[name] for name in ("calls", "failed", "input_tokens", "output_tokens")]
    assert (counts, Decimal(small["cost_usd"])) == ([4, 1, 300, 60], 3 * A_CALL)
    assert (other["cost_usd"], other["unpriced"]) == (None, 1)
    text = gateway.get("/metrics", key).text
    samples = dict(line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")
    series = 'fairtrial_gateway_%s{key="counted",model="openai/small"%s}'
    assert samples[series % ("requests_total", ',status="200"')] == "3"
    assert samples[series % ("tokens_total", ',kind="cache_read"')] == "90"
    assert samples[series % ("request_duration_seconds_bucket", ',le="+Inf"')] == "4"
    assert Decimal(samples[series % ("cost_usd_total", "")]) == 3 * A_CALL
    assert 'model="openai/un\\"priced"' in text
    assert "environment" not in text and "environment" in gateway.get("/metrics").text


def test_traces_group_calls_that_take_turns_into_their_conversations(gateway, provider, tmp_path):
    key = gateway.home.key("traced")
    chat, messages = [{"role": "user", "content": f"I hold {KEY}"}], list(HELLO)
    provider.respond = speaking(Say(calls=[("weather", {"city": "Oslo"})]))
    tools = [{"name": "weather", "input_schema": {"type": "object"}}]
    chat.append(gateway.ask(key, messages=chat).json()["choices"][0]["message"])
    asked = gateway.ask(key, "messages", tools=tools).json()["content"]
    result = {"type": "tool_result", "tool_use_id": asked[0]["id"], "content": "Rain"}
    messages += [{"role": "assistant", "content": asked}, {"role": "user", "content": [result]}]
    chat.append({"role": "tool", "tool_call_id": "call_0", "content": "Sun"})
    provider.respond = speaking(Say("So it is."))
    gateway.ask(key, messages=chat, stream=True)
    gateway.ask(key, "messages", messages=messages, tools=tools)

    gateway.home.cli("traces", "--key", "traced", "--output", tmp_path / "out.jsonl")
    found = read_lines(tmp_path / "out.jsonl")
    assert [(each["calls"], [m["content"] for m in each["messages"]]) for each in found] == [
        (2, ["I hold [redacted:OPENAI_API_KEY]", None, "Sun", "So it is."]),
        (2, ["Hello", None, "Rain", "So it is."]),
    ]
    assert found[1]["tools"][0]["function"]["name"] == "weather"
    assert KEY.encode() not in gateway.home.stored_bytes()


def limit_files(gateway, size):
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_calls_are_refused_while_they_cannot_be_traced(provider, tmp_path):
    provider.respond = speaking(Say("Hi."))

    def say(text):
        return gateway.ask(messages=[*HELLO, *HELLO, {"role": "user", "content": text}])

    with Home(tmp_path, provider).serving() as gateway:
        say("before")
        limit_files(gateway, 10)
        say("lost")
        assert code_of(say("refused")) == (503, "storage_failed")
        limit_files(gateway, resource.RLIM_INFINITY)
        assert say("after").status_code == 200
    gateway.home.cli("traces", "--output", tmp_path / "out.jsonl")
    found = [
        [m["content"] for m in each["messages"]] for each in read_lines(tmp_path / "out.jsonl")
    ]
    assert found == [["Hello", "Hello", text, "Hi."] for text in ("before", "after")]
    assert len(list(gateway.home.folder.glob("traces/*"))) == 2


def test_a_trace_that_is_cut_short_spoils_no_other(provider, tmp_path):
    provider.respond = speaking(Say("Hi."))
    with Home(tmp_path, provider).serving() as gateway:
        gateway.ask()
        (first,) = gateway.home.folder.glob("traces/*")
        limit_files(gateway, first.stat().st_size + 20)
        gateway.ask()
        assert not first.read_bytes().endswith(b"\n")
        limit_files(gateway, resource.RLIM_INFINITY)
        gateway.ask()
    told = gateway.home.cli("traces", "--output", tmp_path / "out.jsonl", "--json")
    assert told.json["conversations"] == 2


def test_tracing_stays_broken_while_a_new_days_file_has_no_folder(tmp_path, monkeypatch):
    book = traces.Traces(folder := tmp_path / "traces", Redactor({}))
    folder.rename(tmp_path / "old")
    folder.touch()
    monkeypatch.setattr(traces, "today", lambda: "9999-12-31")
    with pytest.raises(FileExistsError):
        book.add("key", None)
    with pytest.raises(FileExistsError):
        book.recover()


def test_a_base_url_may_have_v1_once_too_often_or_not_at_all(gateway):
    body = {"model": "small", "messages": HELLO, "max_tokens": 9}
    for path in ("/v1/v1/messages", "/chat/completions"):
        assert gateway.http.post(path, json=body, headers={"x-api-key": OWN_KEY}).status_code == 200


def test_a_model_whose_own_name_begins_with_the_providers_is_explained(gateway, provider):
    def vllm(body):
        if not body:
            return {"data": [{"id": "openai/gpt-oss-20b"}, {"id": "small"}]}
        known = body["model"] == "openai/gpt-oss-20b"
        return "Hi." if known else Failure(404, f"The model `{body['model']}` does not exist.")

    provider.respond = vllm
    assert "ask for openai/openai/gpt-oss-20b" in gateway.ask(model="openai/gpt-oss-20b").text
    assert gateway.ask(model="openai/openai/gpt-oss-20b").status_code == 200
    assert "`typo` does not exist" in gateway.ask(model="typo").text
    assert gateway.get("/v1/models/small").json()["id"] == "small"


def test_a_rate_limit_that_one_client_met_holds_up_no_other(gateway, provider):
    provider.respond = lambda _: Failure(429, "Slow down.")
    assert gateway.ask().status_code == 429
    both_here = asyncio.Barrier(2)

    async def together(_):
        await asyncio.wait_for(both_here.wait(), 10)
        return "Hi."

    provider.respond, asked = together, len(provider.requests)
    with ThreadPoolExecutor() as pool:
        assert [r.status_code for r in pool.map(lambda _: gateway.ask(), range(2))] == [200] * 2
    assert len(provider.requests) == asked + 2


def listening(gateway):
    with socket.socket() as line:
        return not line.connect_ex(("127.0.0.1", httpx2.URL(gateway.url).port))


@pytest.mark.slow
def test_a_call_that_an_interrupt_cuts_short_is_counted_and_is_not_free(tmp_path, upstream):
    provider = upstream(lambda _: asyncio.Event().wait())
    home = Home(tmp_path, provider)
    with home.serving(*PRICE) as gateway, ThreadPoolExecutor() as pool:
        asking = pool.submit(gateway.ask)
        wait_until(lambda: provider.requests)
        gateway.process.send_signal(signal.SIGINT)
        wait_until(lambda: not listening(gateway))
        gateway.process.send_signal(signal.SIGINT)
        assert asking.exception() and gateway.process.wait() == 0
    (row,) = home.cli("usage", "--json").json["usage"]
    assert (row["calls"], row["failed"], row["unpriced"]) == (1, 1, 1)


@pytest.mark.slow
def test_an_interrupt_before_it_serves_is_no_traceback(tmp_path, provider):
    home = Home(tmp_path, provider)
    (home.folder / "keys").mkdir(parents=True)
    os.mkfifo(stalls := home.folder / "keys" / "stalls.json")
    env = home.env | {"FAIRTRIAL_GATEWAY_KEY": ""}
    command = ["env", "--default-signal=INT", *COMMAND, "gateway", "--port", "0"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as process:
        try:
            with stalls.open("w") as being_read:
                process.send_signal(signal.SIGINT)
                being_read.write('{"name": "ana"}')
            assert (process.communicate(timeout=30)[1], process.returncode) == (b"", 130)
        finally:
            process.kill()


def begin(gateway, content):
    line = socket.create_connection(("127.0.0.1", httpx2.URL(gateway.url).port), timeout=60)
    line.sendall(content)
    return line


def head(length):
    lines = f"POST /v1/messages HTTP/1.1\r\nhost: a\r\nx-api-key: {OWN_KEY}\r\n"
    return f"{lines}content-length: {length}\r\n\r\n".encode()


def test_bad_requests_are_refused_and_stalled_ones_disturb_no_other(gateway):
    stalled = [begin(gateway, start) for start in (b"", b"POST /v1", head(99) + b"{") * 50]
    bad = {
        b"\x16\x03\x01 not HTTP\r\n\r\n": b"400",
        head(5) + b"{nope": b"400",
        head(40_000_000): b"413",
        b"GET / HTTP/1.1\r\nx: %b\r\n\r\n" % (b"x" * 20_000): b"400",
        b"GET /metrics HTTP/1.1\r\nhost: a\r\nx-api-key: \xff\xfe\r\n\r\n": b"401",
    }
    for content, status in bad.items():
        with begin(gateway, content) as line:
            assert line.recv(99).split()[1] == status
    assert gateway.ask().status_code == 200
    for line in stalled:
        line.close()


@pytest.mark.slow
def test_a_body_that_stalls_is_refused(gateway):
    with begin(gateway, head(99) + b"{") as line:
        assert line.recv(99).split()[1] == b"408"


@pytest.mark.slow
def test_a_budget_outlasts_a_restart_and_a_kill_and_has_one_keeper(tmp_path, upstream):
    provider = upstream(speaking(Say("Hi.")))
    home = Home(tmp_path, provider)
    key = home.key("ana", "0.06")
    with home.serving(*PRICE) as first, home.serving(*PRICE) as second:
        assert first.ask(key, max_tokens=20).status_code == 200
        assert code_of(second.ask(key)) == (403, "key_in_use")
    assert first.process.returncode == 0
    provider.respond = lambda _: asyncio.Event().wait()
    with home.serving(*PRICE) as gateway, ThreadPoolExecutor() as pool:
        pool.submit(gateway.ask, key, max_tokens=20)
        wait_until(lambda: len(provider.requests) == 2)
        gateway.process.kill()
    provider.respond = speaking(Say("Hi."))
    with home.serving(*PRICE, "--no-traces") as gateway:
        hidden = [{"role": "user", "content": "MARKER"}]
        assert gateway.ask(key, max_tokens=20, messages=hidden).status_code == 200
        spent = gateway.ask(key, max_tokens=20)
    assert (code_of(spent), spent.headers["x-should-retry"]) == ((402, "max_cost"), "false")
    assert Decimal(home.cli("key", "list", "--json").json["keys"][0]["spent_usd"]) == 3 * A_CALL
    assert b"MARKER" not in home.stored_bytes()


@pytest.mark.slow
def test_each_call_is_a_span_under_its_clients_and_holds_no_text(tmp_path, upstream):
    home = Home(tmp_path, upstream(speaking(Say("MARKER"), Failure(400, "MARKER is odd"))))
    trace, parent = "ab" * 16, "cd" * 8
    with Collector() as collector:
        home.env |= collector.variables
        with home.serving(*PRICE) as gateway:
            reply = gateway.ask(headers={"traceparent": f"00-{trace}-{parent}-01"}, stream=True)
            gateway.ask()
    good, bad = collector.named("chat small")
    assert (good.service, good.trace, good.parent) == ("fairtrial-gateway", trace, parent)
    assert good.attributes["gen_ai.usage.input_tokens"] == 100
    assert good.attributes["fairtrial.request_id"] == reply.headers["x-request-id"]
    assert Decimal(good.attributes["fairtrial.cost_usd"]) == A_CALL
    assert (good.failed, bad.failed, bad.attributes["error.type"]) == (False, True, "400")
    assert b"MARKER" not in collector.content and b"Hello" not in collector.content


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variables", "options", "cause"),
    [
        ({"FAIRTRIAL_GATEWAY_KEY": ""}, (), "opens only to a key"),
        ({"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}, (), "has no provider"),
        ({"OPENAI_BASE_URL": "localhost:8000"}, (), "not an http or https URL"),
        ({"OPENAI_API_KEY": "sk-\N{EN DASH}"}, (), "other than plain ASCII"),
        ({}, ("--price", "small=NaN,1"), "not an amount"),
    ],
)
def test_it_does_not_start_on_bad_settings(tmp_path, provider, variables, options, cause):
    home = Home(tmp_path, provider)
    home.env |= variables
    refused = home.cli("--port", 0, "--json", *options)
    assert refused.status == 2 and cause in json.dumps(refused.json)


@pytest.mark.slow
def test_it_says_when_its_port_is_taken_or_is_its_own_providers(gateway, provider, tmp_path):
    for url, cause in ((gateway.url, "Cannot listen"), (provider.base_url, "points at this")):
        refused = Home(tmp_path, provider).cli("--port", httpx2.URL(url).port)
        assert refused.status == 2 and cause in refused.err
