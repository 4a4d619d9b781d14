"""The accounts behind client keys, with their budgets and their lists of models."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import translate
from pathlib import Path

from fairtrial_formats.errors import Fault, InputError
from fairtrial_gateway import guards
from fairtrial_gateway.account import CLIENT_RETRIES, Account
from fairtrial_gateway.alone.keys import FROM_ENVIRONMENT, Grant, KeyRing, fingerprint, read_grant
from fairtrial_gateway.alone.ledger import Ledger
from fairtrial_gateway.alone.metrics import Metrics
from fairtrial_gateway.alone.purses import Purse
from fairtrial_gateway.alone.traces import Traces
from fairtrial_gateway.alone.upstreams import Routes
from fairtrial_gateway.budget import Budget
from fairtrial_gateway.failures import Failure, Kind
from fairtrial_gateway.models import Model
from fairtrial_gateway.provider import Provider
from fairtrial_gateway.question import Question
from fairtrial_gateway.refusal import Refusal, refuse
from fairtrial_gateway.report import Report
from fairtrial_gateway.waits import Waits
from fairtrial_protocols.dialects import CHAT
from fairtrial_wire import telemetry


@dataclass
class Books:
    """Where each call is written down."""

    ledger: Ledger
    metrics: Metrics
    traces: Traces | None

    def add(self, key: str, report: Report) -> None:
        self.metrics.add(key, report)
        for book in (self.ledger, self.traces):
            try:
                if book:
                    book.add(key, report)
            except (Fault, OSError) as error:
                telemetry.log().error("a call was not recorded", reason=str(error))

    def require_room(self) -> None:
        """Once a call could not be traced, no other goes to a provider until one can."""
        try:
            if self.traces:
                self.traces.recover()
        except Fault, OSError:
            message = "The gateway cannot record calls. Its log says why."
            raise refuse(503, "storage_failed", message) from None


class KeyAccount(Account):
    patience = CLIENT_RETRIES
    max_requests = 4096

    def __init__(self, grant: Grant, purse: Purse | None, routes: Routes, books: Books) -> None:
        super().__init__(grant.name, (purse,) if purse else (), Waits())
        self.limited = bool(self.budgets or grant.models)
        self._patterns, self._routes, self._books = grant.models, routes, books
        self._allowed = re.compile("|".join(map(translate, grant.models))).match

    async def catalogue(self) -> Sequence[str]:
        named = [self._routes.full_name(name, CHAT) for name in self._patterns if "*" not in name]
        exhaustive = self._patterns and len(named) == len(self._patterns)
        listed = [] if exhaustive else await self._routes.listed()
        return sorted({name for name in (*named, *listed) if self._allows(name)})

    async def model(self, question: Question) -> Model:
        name = self._routes.full_name(question.model, question.dialect)
        if not self._allows(name):
            message = f"This key may call {', '.join(self._patterns)}, and not {name}."
            raise refuse(403, "model_not_allowed", message)
        model = await self._routes.model(name, question.dialect)
        if self.budgets and model.tariff is None:
            message = (
                f"This key has a budget, and {name} has no known price. "
                f"Start the gateway with --price {name}=INPUT,OUTPUT."
            )
            raise refuse(403, "unknown_price", message)
        return model

    def inspect(self, question: Question) -> None:
        self._books.require_room()
        if self.limited:
            guards.one_model(guards.reach_for(question))

    def end(self, report: Report) -> None:
        self._books.add(self.name, report)

    def out_of_money(self, budget: Budget) -> Refusal:
        message = f"What is left of this key's budget of ${budget.cap:f} does not cover the call."
        return refuse(402, "max_cost", message).stopping("max_cost")

    async def judge(self, provider: Provider, failure: Failure) -> Refusal:
        plan, status = provider.plan, failure.problem.status
        # vLLM and Groq serve `openai/gpt-oss-20b`, whose first part we took for the provider's.
        doubled = f"{plan.provider}/{plan.id}"
        unknown = failure.kind is Kind.REJECTED and status in (400, 404)
        if unknown and doubled in await self._routes.listed():
            message = f"The provider's own name for it is {plan.id}, so ask for {doubled}."
            return refuse(status, "model_not_found", f"There is no model {plan.name}. {message}")
        return failure

    def _allows(self, full_name: str) -> bool:
        return bool(self._allowed(full_name) or self._allowed(full_name.partition("/")[2]))


class Accounts:
    """Keys take effect, and stop, without a restart."""

    def __init__(self, folder: Path, own_key: str | None, routes: Routes, books: Books) -> None:
        self._folder, self._ring = folder, KeyRing(folder / "keys")
        self._routes, self._books = routes, books
        self._known: dict[str, tuple[str | None, KeyAccount]] = {}
        if own_key:
            account = KeyAccount(Grant(name=FROM_ENVIRONMENT), None, routes, books)
            self._known[fingerprint(own_key)] = None, account

    async def find(self, key: str) -> KeyAccount | None:
        hashed = fingerprint(key)
        if hashed not in self._known:
            if not (path := self._ring.path(hashed)).exists():
                return None
            self._known[hashed] = str(path), self._open(hashed)
        file, account = self._known[hashed]
        return account if file is None or os.access(file, os.F_OK) else None

    def _open(self, hashed: str) -> KeyAccount:
        try:
            grant = read_grant(self._ring.path(hashed))
            cap = grant.budget_usd
            purse = None if cap is None else Purse(self._folder, grant.name, cap)
        except BlockingIOError:
            message = "This key has a budget, which another running gateway is keeping."
            raise refuse(403, "key_in_use", message) from None
        except (InputError, OSError) as error:
            telemetry.log().error("a key cannot be used", reason=str(error))
            raise refuse(503, "storage_failed", "This key's files cannot be used.") from None
        return KeyAccount(grant, purse, self._routes, self._books)
