"""One call, from admission to its line in the record."""

import asyncio
import time
from contextlib import suppress

import orjson
from aiohttp import ClientResponse, web

from fairtrial_gateway import bodies, spans
from fairtrial_gateway.account import Account
from fairtrial_gateway.client import Client, Gone
from fairtrial_gateway.failures import Failure, broken
from fairtrial_gateway.forwarding import Forward
from fairtrial_gateway.models import Model
from fairtrial_gateway.prices import cost_of
from fairtrial_gateway.provider import Provider, Whole
from fairtrial_gateway.question import Question
from fairtrial_gateway.refusal import Refusal
from fairtrial_gateway.relay import Relay
from fairtrial_gateway.replay import Replay
from fairtrial_gateway.report import GIVEN_UP, Report
from fairtrial_gateway.reservation import Reservation
from fairtrial_gateway.retries import persist
from fairtrial_protocols.dialects import CHAT, EMBEDDINGS
from fairtrial_protocols.form import Body
from fairtrial_protocols.shape import Malformed, checking_shape
from fairtrial_protocols.usage import web_searches


async def exchange(client: Client, account: Account, question: Question) -> web.StreamResponse:
    report = Report(client.id, time.time_ns(), question, question.model, question.body)
    await account.begin(report)
    with spans.call(client, account, report):
        try:
            model = await account.model(question)
            report.model, report.provider = model.plan.id, model.plan.provider
            account.inspect(question)
            content = await _Call(client, account, model, report).answer()
        except Refusal as refusal:
            report.status, report.error = refusal.problem.status, refusal.problem.message
            raise
        except asyncio.CancelledError, Gone:
            report.status, report.error = GIVEN_UP, "The call was given up before its reply ended."
            raise
        except Exception:
            report.status, report.error = 500, "The gateway failed unexpectedly."
            raise
        finally:
            report.seconds = (time.time_ns() - report.at) / 1e9
            account.end(report)
    return await client.write(content) if question.streamed else client.whole(content)


class _Call:
    def __init__(self, client: Client, account: Account, model: Model, report: Report) -> None:
        self._client, self._account, self._model, self._report = client, account, model, report
        self._forward = Forward(client, report.question, model, account.thoughts[model.plan.id])
        report.request = self._forward.recorded

    async def answer(self) -> bytes:
        """What is still to be sent to the client: a whole body, or a stream's last events."""
        source, report = self._model.source, self._report
        try:
            if isinstance(source, Provider):
                return await self._within_budget(source)
            return self._replay(source)
        finally:
            report.lost += self._forward.lost

    def _replay(self, source: Replay) -> bytes:
        body = self._account.replay(source)
        self._report.answered = self._report.replayed = True
        return self._deliver(Whole(body, orjson.dumps(body)))

    async def _within_budget(self, provider: Provider) -> bytes:
        account, forward, report = self._account, self._forward, self._report
        reservation = limit = None
        try:
            if account.budgets:
                content = report.question.content
                reservation = Reservation(
                    account, self._model, forward.dialect, forward.body, content
                )
                if (limit := await reservation.hold()) is not None:
                    report.lost.append(f"output past {limit} tokens, for the budget")
            return await self._ask(provider, limit)
        except Failure as error:
            failure = error
        finally:
            if reservation:
                reservation.settle(report)
        report.answered = False
        raise await account.judge(provider, failure)

    async def _ask(self, provider: Provider, limit: int | None) -> bytes:
        outgoing = self._forward.outgoing(limit)
        try:
            reply = await persist(self._account, provider, outgoing, self._report)
            if not isinstance(reply, Whole):
                try:
                    return await self._stream(provider, reply)
                finally:
                    reply.release()
                    provider.throttle.leave()
            self._report.received = len(reply.content)
            self._meter(reply.body)
            if (capture := self._model.capture) and outgoing.dialect is CHAT:
                reply = await capture.take(outgoing, reply, self._forward.body, self._report)
            return self._deliver(reply)
        except Malformed as error:
            raise broken(f"The provider's reply cannot be read: {error}.") from None

    async def _stream(self, provider: Provider, response: ClientResponse) -> bytes:
        forward, report = self._forward, self._report
        relay = Relay(self._client, forward, provider, report)
        try:
            events = await relay.run(response)
        except BaseException:
            # What a client saw of a reply that was cut short is on the record too.
            with suppress(Malformed), checking_shape():
                so_far = forward.translation.so_far if forward.translated else relay.reader.body
                report.response = so_far() if report.answered else None
            raise
        with checking_shape():
            body = bodies.recordable(relay.reader.body())
        self._meter(body)
        if forward.translated:
            last, report.response = forward.translation.close(body)
            return events + last
        report.response = body
        return events

    def _meter(self, body: Body) -> None:
        report = self._report
        report.answered = True
        report.usage = self._forward.dialect.read_usage(body.get("usage"))
        priced = cost_of(self._model.tariff, report.usage, body, web_searches(body))
        report.cost_usd, report.cost_source = priced

    def _deliver(self, reply: Whole) -> bytes:
        forward, report = self._forward, self._report
        if report.question.streamed:
            events, report.response = forward.translation.stream(reply.body)
            return events
        if forward.translated:
            report.response = forward.translation.reply(reply.body)
            return orjson.dumps(report.response)
        # Vectors would swell the record, and tell its reader nothing.
        report.response = (
            reply.body | {"data": None} if forward.dialect is EMBEDDINGS else reply.body
        )
        return reply.content
