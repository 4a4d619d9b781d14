"""Whose fault a provider's error is, and what becomes of the execution."""

import asyncio
import socket
import time

import pytest
from yarl import URL

from fairtrial_formats.errors import Code
from fairtrial_gateway import seat
from fairtrial_gateway.connections import proxy_for
from tests.gateway.rig import KEY, harness, model, until
from tests.gateway.speaking import PROTOCOLS, Say, speaking
from tests.support.upstream import Failure

pytestmark = pytest.mark.usefixtures("impatient")


def is_probe(body):
    return body["messages"][0]["content"] == "ping"


async def test_a_passing_fault_is_retried_unseen(rig, upstream):
    up = upstream(speaking(Failure(500, "Oops"), Failure(503, "Busy"), "ok"))
    play = await rig.play(model(up))
    assert (await play.chat()).status == 200
    assert await play.waited() > 0
    (call,), closed = await play.seal()
    assert (len(up.requests), call.error, closed.error) == (3, None, None)


async def test_retry_after_is_honoured_and_the_wait_is_not_the_agents(rig, upstream):
    times = []

    def respond(body):
        times.append(time.monotonic())
        return "ok" if times[1:] else Failure(429, "Slow down", {"retry-after": "0.3"})

    play = await rig.play(model(upstream(respond)))
    assert (await play.chat()).status == 200
    assert times[1] - times[0] >= 0.29
    assert await play.waited() >= 0.29


async def test_a_rate_limit_that_outlasts_our_patience_reaches_the_harness(rig, upstream):
    up = upstream(lambda body: Failure(429, "Come back later", {"retry-after": "3600"}))
    play = await rig.play(model(up))
    reply = await play.chat()
    _, closed = await play.seal()
    assert (reply.status, reply.headers["retry-after"]) == (429, "3600")
    assert reply.stop == closed.error.code == Code.PROVIDER_OUTAGE


@pytest.mark.slow
async def test_a_minute_of_rate_limits_is_survived(rig, upstream, monkeypatch):
    monkeypatch.undo()
    end = time.monotonic() + 60
    up = upstream(lambda body: "ok" if time.monotonic() > end else Failure(429, "Slow down"))
    play = await rig.play(model(up))
    assert (await play.chat()).status == 200
    assert await play.waited() > 55


async def test_concurrency_backs_off_to_what_the_provider_allows(rig, upstream):
    running, refused = set(), []

    async def respond(body):
        if len(running) >= 4:
            refused.append(body)
            return Failure(429, "Too many at once")
        running.add(id(body))
        await asyncio.sleep(0.02)
        running.remove(id(body))
        return "ok"

    play = await rig.play(model(upstream(respond)))
    replies = await asyncio.gather(*(play.chat() for _ in range(60)))
    assert {reply.status for reply in replies} == {200}
    # With backoff alone, the 56 that were refused at first would be refused over and over.
    assert len(refused) < 130


async def test_a_dead_server_is_an_outage(rig):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed_port.getsockname()[1]}"
        play = await rig.play(model(None, base_url=f"{url}/v1"), harness=harness())
        reply = await play.chat()
        _, closed = await play.seal()
    assert reply.stop == closed.error.code == Code.PROVIDER_OUTAGE
    assert f"{url} failed: nothing is listening on port" in closed.error.message


async def test_an_outage_that_a_later_call_recovers_from_is_none(rig, upstream):
    up = upstream(lambda body: Failure(503, "Down"))
    play = await rig.play(model(up), harness=harness())
    assert (await play.chat()).stop == Code.PROVIDER_OUTAGE
    up.respond = lambda body: "ok"
    assert (await play.chat()).status == 200
    assert (await play.seal())[1].error is None


@pytest.mark.guarantee("no-reroll")
async def test_an_error_that_only_the_harnesss_request_draws_is_no_outage(rig, upstream):
    up = upstream(lambda body: Failure(500, "Cannot parse") if "odd" in body else "ok")
    play = await rig.play(model(up), harness=harness())
    reply = await play.chat(odd=True)
    assert (reply.status, reply.stop) == (500, None)
    assert await play.waited() == pytest.approx(0, abs=0.005)
    assert (await play.seal())[1].error is None


@pytest.mark.parametrize("down", [True, False])
async def test_a_seal_during_a_wait_finds_out_whether_the_provider_is_down(rig, upstream, down):
    failure = Failure(500, "Broken", {"retry-after": "1.5"})
    up = upstream(lambda body: "ok" if is_probe(body) and not down else failure)
    play = await rig.play(model(up), harness=harness())
    call = asyncio.create_task(play.chat())
    await until(play.waited)
    (given_up,), closed = await play.seal()
    await asyncio.gather(call, return_exceptions=True)
    assert given_up.status == 499
    assert (closed.error and closed.error.code) == (Code.PROVIDER_OUTAGE if down else None)


@pytest.mark.parametrize("hangs", [True, False])
async def test_a_server_that_hangs_is_told_from_a_model_that_is_slow(
    rig, upstream, monkeypatch, hangs
):
    monkeypatch.setattr(seat, "SILENT_SECONDS", 0)
    monkeypatch.setattr("fairtrial_gateway.provider._PROBE_SECONDS", 0.3 if hangs else 10)
    up = upstream(lambda body: "ok" if is_probe(body) and not hangs else asyncio.Event().wait())
    play = await rig.play(model(up))
    call = asyncio.create_task(play.chat())
    await until(lambda: up.requests)
    _, closed = await play.seal()
    await asyncio.gather(call, return_exceptions=True)
    assert (closed.error is not None) == hangs


@pytest.mark.parametrize(
    "failure",
    [
        Failure(401, f"Incorrect API key provided: {KEY}"),
        Failure(404, "The model `small` does not exist", code="model_not_found"),
        Failure(429, "You exceeded your current quota", code="insufficient_quota"),
        Failure(400, "Your credit balance is too low to access the API"),
        Failure(400, "Unsupported value: 'temperature' does not support 0"),
    ],
    ids=lambda failure: failure.message[:20],
)
async def test_a_wrong_key_name_quota_or_parameter_stops_the_job(rig, upstream, failure):
    up = upstream(lambda body: failure)
    play = await rig.play(model(up, key="KEY", parameters={"temperature": 0}))
    reply = await play.chat()
    await play.stopped()
    _, closed = await play.seal()
    assert reply.stop == closed.error.code == Code.MODEL_REJECTED
    assert failure.message.replace(KEY, "[redacted:KEY]") in closed.error.message
    assert KEY not in reply.content.decode() + play.path.read_text()


@pytest.mark.parametrize("status", [401, 403, 404])
async def test_a_harness_cannot_stop_the_job_by_drawing_a_rejection(rig, upstream, status):
    up = upstream(lambda body: "ok" if is_probe(body) else Failure(status, "Not for you"))
    play = await rig.play(model(up), harness=harness())
    reply = await play.chat()
    assert (reply.status, reply.stop, (await play.seal())[1].error) == (status, None, None)


@pytest.mark.parametrize(
    "failure",
    [
        Failure(400, "Your input is too big", code="context_length_exceeded"),
        Failure(400, "prompt is too long: 250000 tokens > 200000 maximum"),
        Failure(400, "This model's maximum context length is 8192 tokens."),
        Failure(400, "request (9000 tokens) exceeds the available context size (8192 tokens)"),
    ],
    ids=["openai", "anthropic", "vllm", "llama.cpp"],
)
async def test_play_that_ends_on_a_full_context_says_so_and_is_no_fault(rig, upstream, failure):
    play = await rig.play(model(upstream(lambda body: failure)))
    for_codex, for_claude = await play.ask("responses"), await play.ask("messages")
    _, closed = await play.seal()
    assert (for_codex.status, for_codex.json["error"]["code"]) == (400, "context_length_exceeded")
    assert "prompt is too long" in for_claude.json["error"]["message"]
    assert (closed.stops, closed.error) == ({"agent": "context_exceeded"}, None)


async def test_a_harness_may_shorten_a_request_that_was_too_long_and_go_on(rig, upstream):
    full = Failure(400, "Too long", code="context_length_exceeded")
    play = await rig.play(model(upstream(speaking(full, Say("ok")))), max_turns=1)
    refused, answered = await play.chat(), await play.chat()
    _, closed = await play.seal()
    assert (refused.status, refused.stop, answered.status) == (400, None, 200)
    assert (closed.stops, closed.error) == ({}, None)


@pytest.mark.parametrize("body", [{}, {"choices": []}, {"error": {"message": "Late", "code": 502}}])
async def test_a_success_with_no_reply_in_it_is_a_failure(rig, upstream, body):
    play = await rig.play(model(upstream(lambda _: body)))
    assert (await play.chat()).status == 502


@pytest.mark.guarantee("no-redirects")
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_the_key_follows_no_redirect(rig, upstream, protocol):
    elsewhere = upstream(speaking(Say("ok")))
    moved = upstream(lambda body: Failure(307, "", {"location": f"{elsewhere.base_url}/messages"}))
    play = await rig.play(model(moved, key="KEY", protocol=protocol))
    reply = await play.chat()
    assert reply.stop == Code.MODEL_REJECTED and b"redirect" in reply.content
    assert not elsewhere.requests


@pytest.mark.parametrize(
    ("url", "proxied"),
    [
        ("https://models.example/v1", True),
        ("https://inside.corp.example/v1", False),
        ("https://127.0.0.1:8000/v1", False),
        ("https://localhost/v1", False),
        ("http://models.example/v1", False),
    ],
)
def test_a_proxy_is_for_its_own_scheme_and_never_for_loopback(url, proxied):
    variables = {"HTTPS_PROXY": "proxy.example:3128", "no_proxy": ".corp.example"}
    assert proxy_for(URL(url), variables) == (URL("http://proxy.example:3128") if proxied else None)
