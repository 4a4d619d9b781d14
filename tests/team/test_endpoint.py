"""`fairtrial serve endpoint`, through the providers' own clients."""

import asyncio
import json
import re
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import anthropic
import openai
import pytest

from fairtrial._accounts import Accounts
from fairtrial_cluster.keys import identity_of, tls_in
from fairtrial_formats.errors import Fault, InputError
from fairtrial_wire.node import Node
from fairtrial_wire.settings import Settings
from fairtrial_wire.v1.secrets_pb2 import ReleaseModelKeysRequest
from tests.gateway.speaking import Say, speaking
from tests.support.processes import wait_until
from tests.support.s3 import free_ports
from tests.support.upstream import Failure, Upstream
from tests.team.ceilings import ACCOUNTS_KEY, set_accounts_key, set_models

pytestmark = pytest.mark.slow
HELLO = [{"role": "user", "content": "Hello."}]
PRICES, A_CALL = {"input": 0, "output": 1000}, Decimal("0.02")
"""Every simulated reply has 20 tokens."""


class Replica:
    def __init__(self, team):
        (port,) = free_ports(1)
        self.url = f"https://127.0.0.1:{port}"
        self.service = team.serve("endpoint", listen=f"127.0.0.1:{port}")
        self._trust = ssl.create_default_context(cafile=team.keys / "ca.crt")

    def openai(self, key):
        http = openai.DefaultHttpxClient(verify=self._trust)
        return openai.OpenAI(
            base_url=f"{self.url}/v1", api_key=key, http_client=http, max_retries=0
        )

    def anthropic(self, key):
        http = anthropic.DefaultHttpxClient(verify=self._trust)
        return anthropic.Anthropic(base_url=self.url, api_key=key, http_client=http, max_retries=0)

    def chat(self, key, model="small", **more):
        """The reply's text, or the status and message of the refusal."""
        try:
            with self.openai(key) as client:
                reply = client.chat.completions.create(model=model, messages=HELLO, **more)
        except openai.APIStatusError as error:
            return f"{error.status_code} {error.body['message']}"
        return reply.choices[0].message.content


@pytest.fixture(scope="module")
def replicas(team):
    both = Replica(team), Replica(team)
    yield [replica for replica in both if replica.service.ready()]
    for replica in both:
        replica.service.end(signal.SIGTERM)
        assert replica.service.process.returncode == 0, replica.service.log.read_text()


@pytest.fixture
def provider():
    with Upstream(speaking(Say("Hi."))) as upstream:
        yield upstream


def owner_with_models(team, provider, **budgets):
    owner, terms = team.member(), {"base_url": provider.base_url, "key": "TEAM_KEY"}
    names = ("openai/small", "anthropic/claude-*", "own")
    set_models(owner, *({"model": name, "prices": PRICES, **terms} for name in names), **budgets)
    set_accounts_key(owner)
    return owner


def usage(member, calls):
    def rows():
        return json.loads(Accounts(member.line).ask("ListUsage")["usage"])

    wait_until(lambda: sum(row["calls"] for row in rows()) == calls, 60)
    return rows()


def test_both_clients_reach_the_accounts_models_and_each_keys_usage_is_kept(
    team, replicas, provider, lab
):
    (one, other), owner = replicas, owner_with_models(team, provider)
    member, robot = (
        team.member("member", owner.project),
        team.key(owner.account, project=owner.project),
    )
    assert [one.chat(member.key), other.chat(member.key, "openai/small")] == ["Hi."] * 2
    with one.openai(robot) as client:
        stream = client.chat.completions.create(model="own", messages=HELLO, stream=True)
        assert "".join(c.choices[0].delta.content or "" for c in stream if c.choices) == "Hi."
        assert client.responses.create(model="claude-1", input="Hello.").output_text == "Hi."
    with other.anthropic(owner.key) as client:
        reply = client.messages.create(model="claude-1", messages=HELLO, max_tokens=50)
        with client.messages.stream(model="small", messages=HELLO, max_tokens=50) as stream:
            assert reply.content[0].text == stream.get_final_text() == "Hi."
    asked = [request["model"] for request in provider.requests]
    assert asked == ["small", "small", "own", "claude-1", "claude-1", "small"]
    sent = {h.get("x-api-key") or h["authorization"].split()[1] for h in provider.headers}
    assert sent == {ACCOUNTS_KEY}

    provider.respond = lambda _: {"data": [{"id": "claude-2"}, {"id": "dear"}]}
    with one.openai(member.key) as client:
        assert [m.id for m in client.models.list()] == ["anthropic/claude-2", "openai/small", "own"]
    provider.respond = lambda _: Failure(400, f"No such thing for {ACCOUNTS_KEY}.")
    assert ACCOUNTS_KEY not in (refusal := one.chat(robot, "own")) and "No such thing" in refusal

    (own,) = usage(member, 2)
    assert (own["holder"], own["model"], own["output_tokens"]) == (
        member.person,
        "openai/small",
        40,
    )
    assert Decimal(own["cost_usd"]) == 2 * A_CALL
    assert {row["holder"] for row in usage(owner, 7)} == {
        owner.person,
        member.person,
        owner.project,
    }
    table = owner.sign_in(lab).cli("account", "usage").out
    assert re.search(rf"{member.person} +\w+ +openai/small +2 +0 +200 +40 +\$0.0400", table)
    assert not usage(team.member(), 0)
    with pytest.raises(InputError, match="is not a day"):
        Accounts(owner.line).ask("ListUsage", since="lately")


@pytest.mark.guarantee("policy-is-a-ceiling")
def test_a_direct_call_meets_the_model_list_and_every_change_at_once(team, replicas, provider):
    (one, _), owner = replicas, owner_with_models(team, provider)
    member, viewer = (team.member(role, owner.project) for role in ("member", "viewer"))
    assert one.chat(member.key, "dear").startswith("403 'dear' is not on the account's model list")
    assert one.chat(member.key, extra_body={"models": ["dear"]}).startswith("403 A request may use")
    assert one.chat(viewer.key).startswith("403 This takes the role member")
    assert one.chat("ft-unknown").startswith("401")
    assert "has none" in one.chat(team.member().key)
    assert not provider.requests

    rule = {"model": "openai/*", "base_url": provider.base_url, "key": "OTHER_KEY"}
    set_models(owner, rule)
    assert "the account's secret OTHER_KEY, which has no value" in one.chat(member.key, "dear")
    set_accounts_key(owner, "OTHER_KEY", "sk-another-key")
    assert one.chat(member.key, "dear") == "Hi."
    assert provider.headers[-1]["authorization"] == "Bearer sk-another-key"
    team.sql("UPDATE keys SET revoked = now() WHERE person = %s", member.person)
    assert one.chat(member.key, "dear").startswith("401")
    set_models(owner, rule | {"base_url": provider.base_url.replace("127.0.0.1", "127.0.0.2")})
    assert "which is a private address" in one.chat(owner.key)
    set_models(owner, rule, key_budget_usd=1)
    assert "has no known price" in one.chat(owner.key)
    assert len(provider.requests) == 1


def test_budgets_hold_across_replicas(team, replicas, provider):
    budgets = {"key_budget_usd": str(3 * A_CALL), "endpoint_budget_usd": str(5 * A_CALL)}
    owner = owner_with_models(team, provider, **budgets)

    def race(*keys):
        calls = [(replica, key) for replica in replicas for key in keys] * 3
        with ThreadPoolExecutor(len(calls)) as pool:
            return sorted(pool.map(lambda call: call[0].chat(call[1], max_tokens=20), calls))

    # A second key gives a person no second budget.
    first = race(owner.key, team.key(owner.account, person=owner.person))
    assert first.count("Hi.") == 3 and f"$0.06 for {owner.person} does not" in first[0]
    second = race(team.member("member", owner.project).key)
    assert second.count("Hi.") == 2 and f"$0.10 for {owner.account} does not" in second[0]
    assert len(provider.requests) == 5


def test_a_call_that_dies_with_its_replica_is_charged_and_blocks_nobody(team, replicas, provider):
    owner, doomed = owner_with_models(team, provider, key_budget_usd="0.06"), Replica(team)
    provider.respond = lambda _: asyncio.Future()
    doomed.service.ready()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(doomed.chat, owner.key, max_tokens=40)
        wait_until(lambda: provider.requests, 60)
        doomed.service.end()
        assert isinstance(call.exception(), openai.APIConnectionError)
    provider.respond = speaking(Say("Hi."))
    assert replicas[0].chat(owner.key, max_tokens=40) == "Hi."
    assert provider.requests[-1]["max_tokens"] == 20
    assert replicas[0].chat(owner.key, max_tokens=40).startswith("402")


def test_only_a_gateway_is_given_an_accounts_keys(team, provider):
    owner = owner_with_models(team, provider)
    set_accounts_key(owner, "NOT_ON_THE_LIST", "sk-never-released")
    secrets = {"secrets": team.variables["FAIRTRIAL_SECRETS_ADDRESS"]}
    settings = Settings(*[team.folder] * 4, elsewhere=secrets, tls=tls_in(team.keys))

    async def released_to(role):
        node = Node(identity_of(team.keys, role), settings)
        try:
            asked = ReleaseModelKeysRequest(account=owner.account)
            reply = await node.secrets("test").ReleaseModelKeys(asked)
            return json.loads(node.signer("test").key.unseal(reply.sealed_values))
        finally:
            await node.close()

    async def check():
        assert await released_to("gateway") == {"TEAM_KEY": ACCOUNTS_KEY}
        for role in ("orchestrator", "app-host", "verifier"):
            with pytest.raises(Fault, match="refused a call"):
                await released_to(role)

    asyncio.run(check())
