"""One model at one provider: a single try at a request, with the key that only we hold."""

import asyncio
import errno
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

import aiohttp
import orjson
from yarl import URL

from fairtrial_formats.plan import ModelPlan
from fairtrial_formats.providers import PROVIDERS
from fairtrial_gateway import bodies
from fairtrial_gateway.connections import proxy_for, trusted_authorities
from fairtrial_gateway.failures import Failure, Kind, broken, kind_of, too_long
from fairtrial_gateway.refusal import Refusal
from fairtrial_gateway.throttle import Throttle
from fairtrial_protocols.chat.replies import problem_in
from fairtrial_protocols.dialects import CHAT, DIALECTS, EMBEDDINGS, MESSAGES, Dialect
from fairtrial_protocols.errors import Problem, read_problem
from fairtrial_protocols.form import Body, present
from fairtrial_protocols.messages.requests import DEFAULT_MAX_TOKENS
from fairtrial_trust.redaction import Redactor

MAX_REPLY_BYTES = 256 << 20
_ANTHROPIC_VERSION = "2023-06-01"
_PROBE_SECONDS = 10
_SHORTEST_THINKING = 1024
_PLACEHOLDERS = ("anything", "something", "whatever", "placeholder", "not-needed", "lm-studio")


class Outgoing(NamedTuple):
    dialect: Dialect
    content: bytes
    headers: Mapping[str, str] = MappingProxyType({})
    streamed: bool = False


class Whole(NamedTuple):
    """A reply that was not streamed."""

    body: Body
    content: bytes


def real_keys(keys: Mapping[str, str | None]) -> dict[str, str]:
    """Without the words that stand in at a server that needs no key: a model may write them."""
    return {name: key for name, key in keys.items() if key and key.lower() not in _PLACEHOLDERS}


def with_limit(body: Body, tokens: int, plan: ModelPlan) -> Body:
    """A request with this limit on its output, under the name that the server knows."""
    dialect = DIALECTS[plan.protocol]
    # OpenAI's reasoning models refuse the old name, and several other servers know no other.
    usual = dialect.limit_keys[-1 if plan.provider == "openai" else 0]
    limited = body | dict.fromkeys([k for k in dialect.limit_keys if k in body] or [usual], tokens)
    match body.get("thinking"):
        case {"budget_tokens": int(budget)} if budget >= tokens:  # It must be below the limit.
            fitted = body["thinking"] | {"budget_tokens": tokens - 1}
            limited["thinking"] = fitted if tokens > _SHORTEST_THINKING else {"type": "disabled"}
    return limited


class Provider:
    def __init__(
        self,
        plan: ModelPlan,
        key: str | None,
        session: aiohttp.ClientSession,
        variables: Mapping[str, str],
    ) -> None:
        self.plan = plan
        self.throttle = Throttle()
        self.answered_at = -math.inf
        self.redactor = Redactor(real_keys({plan.key: key} if plan.key else {}))
        self._session = session
        self._dialect = DIALECTS[plan.protocol]
        base = URL(plan.base_url or PROVIDERS[plan.provider].base_url)
        prefix = base.path.rstrip("/")
        if self._dialect is MESSAGES:  # Anthropic's base URLs leave the version out.
            prefix = prefix.removesuffix("/v1") + "/v1"
        self._url = cache(lambda path: base.with_path(f"{prefix}/{path}").with_query(base.query))
        self._proxy = proxy_for(base, variables)
        self._uses_tls = any(url and url.scheme == "https" for url in (base, self._proxy))
        self._origin = str(base.origin())
        self._headers = {"content-type": "application/json", **_credentials(plan, key)}
        self._probes: dict[bool, asyncio.Task[Failure | None]] = {}

    @property
    def limits_output(self) -> bool:
        return any(self.plan.parameters.get(key) for key in self._dialect.limit_keys)

    async def send(self, outgoing: Outgoing) -> Whole | aiohttp.ClientResponse:
        """A whole reply, or a stream for the caller to release. Like the rest, raises `Failure`."""
        dialect = outgoing.dialect
        response = await self._open(dialect.path, outgoing.content, outgoing.headers)
        self_contained = response.content_type == "application/json"
        if outgoing.streamed and response.status < 300 and not self_contained:
            self.answered_at = time.monotonic()
            return response
        whole = await self._whole(response, dialect)
        listed = whole.body.get(dialect.reply_key)
        if not isinstance(listed, list) or (dialect is CHAT and not listed):
            raise broken(f"{self._origin} sent a reply with no `{dialect.reply_key}`.")
        for choice in listed if dialect is CHAT else ():
            if isinstance(choice, dict) and (problem := problem_in(choice)):
                raise self.failure(problem)
        self.answered_at = time.monotonic()
        return whole

    async def fetch(
        self, path: str, body: Body | None = None, headers: Mapping[str, str] | None = None
    ) -> Whole:
        """Use a route that runs no model. With no body, it is a GET."""
        content = None if body is None else orjson.dumps(body)
        return await self._whole(await self._open(path, content, headers or {}), self._dialect)

    def lost(self, error: Exception) -> Failure:
        cause = str(error) or type(error).__name__
        if isinstance(error, aiohttp.ClientResponseError):  # Its text has a proxy's password.
            cause = f"{error.status} {error.message}"
        elif isinstance(error, aiohttp.ClientConnectorError) and error.errno == errno.ECONNREFUSED:
            cause = f"nothing is listening on port {error.port} of {error.host}."
        return broken(f"The connection to {self._origin} failed: {self.redactor.text(cause)}")

    def failure(
        self,
        problem: Problem,
        headers: Mapping[str, str] | None = None,
        originals: Mapping[str, bytes] | None = None,
    ) -> Failure:
        problem = replace(problem, message=self.redactor.text(problem.message))
        kind = kind_of(problem, self.plan.parameters)
        told = too_long(problem) if kind is Kind.TOO_LONG else problem
        return Failure(kind, Refusal(told, headers, originals))

    async def probe(self, *, as_planned: bool = False) -> Failure | None:
        """How a minimal request of our own fares. Calls that ask at once share one."""
        if as_planned not in self._probes or self._probes[as_planned].done():
            self._probes[as_planned] = asyncio.create_task(self._probe(as_planned))
        return await asyncio.shield(self._probes[as_planned])

    def minimal_request(self) -> Body:
        ping = [{"role": "user", "content": "ping"}]
        return with_limit(
            {"model": self.plan.name, self._dialect.conversation_key: ping}, 16, self.plan
        )

    async def _probe(self, as_planned: bool) -> Failure | None:
        dialect, body = self._dialect, self.minimal_request()
        if "embed" in self.plan.name.lower():
            dialect, body = EMBEDDINGS, {"model": self.plan.name, "input": "ping"}
        elif as_planned and self.plan.parameters:
            # A plan's own limit on output, or its budget for thinking, would clash with ours.
            body = {key: value for key, value in body.items() if key not in dialect.limit_keys}
            body |= {"max_tokens": DEFAULT_MAX_TOKENS} if dialect is MESSAGES else {}
            body |= present(**self.plan.parameters)
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                await self.send(Outgoing(dialect, orjson.dumps(body)))
        except TimeoutError as error:
            return self.lost(error)
        except Failure as failure:
            return failure
        return None

    async def _open(
        self, path: str, content: bytes | None, headers: Mapping[str, str]
    ) -> aiohttp.ClientResponse:
        try:
            return await self._session.request(
                "GET" if content is None else "POST",
                self._url(path),
                data=content,
                headers={**self._headers, **headers},
                proxy=self._proxy,
                ssl=trusted_authorities() if self._uses_tls else True,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self.lost(error) from None

    async def _whole(self, response: aiohttp.ClientResponse, dialect: Dialect) -> Whole:
        try:
            content = self.redactor.data(await _read(response))
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self.lost(error) from None
        finally:
            response.release()
        if response.status >= 300:
            raise self._refusal(response, content, dialect)
        try:
            body = bodies.parse_reply(content)
        except ValueError as error:
            raise broken(f"{self._origin} sent a reply that cannot be read: {error}.") from None
        if body.get("error"):  # Some routers send the status before they know the outcome.
            raise self.failure(read_problem(body))
        return Whole(body, content)

    def _refusal(
        self, response: aiohttp.ClientResponse, content: bytes, dialect: Dialect
    ) -> Failure:
        if response.status < 400:
            message = (
                f"{self._origin} answered with a redirect, which the key must not follow. "
                "Set the model's URL to the final address."
            )
            return Failure(Kind.REJECTED, Refusal(Problem(502, message, "redirect")))
        names = ("retry-after", "retry-after-ms")
        headers = {name: response.headers[name] for name in names if name in response.headers}
        try:
            body = orjson.loads(content)
        except ValueError:
            body = content.decode(errors="replace").strip() or response.reason
        shaped = isinstance(body, dict) and isinstance(body.get("error"), dict)
        originals: dict[str, bytes] = {dialect.name: content} if shaped else {}
        problem = read_problem(body, response.status)
        if problem.status in (404, 405) and not shaped and "model" not in problem.message.lower():
            message = (
                f"{self._origin}{response.url.path} answered: {problem.message[:200]!r}. "
                "Check the provider's base URL, which for most servers ends in /v1."
            )
            problem = replace(problem, message=message)
        return self.failure(problem, headers, originals)


def _credentials(plan: ModelPlan, key: str | None) -> dict[str, str]:
    headers = {"authorization": f"Bearer {key}"} if key and plan.provider != "anthropic" else {}
    if plan.protocol == "messages":
        headers |= present(**{"anthropic-version": _ANTHROPIC_VERSION, "x-api-key": key})
    return headers


async def _read(response: aiohttp.ClientResponse) -> bytes:
    chunks, size = [], 0
    while chunk := await response.content.readany():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_REPLY_BYTES:
            raise aiohttp.ClientPayloadError(f"the reply is over {MAX_REPLY_BYTES >> 20} MB")
    return b"".join(chunks)
