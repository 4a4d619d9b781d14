"""The accounts behind members' and projects' keys, at the endpoint."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import orjson

from fairtrial_cluster.access import Principal, authenticate
from fairtrial_cluster.policy import ModelList
from fairtrial_cluster.usage import holder_of, this_month, usage_of
from fairtrial_formats.errors import Fault, Forbidden, Unauthenticated, Unreachable
from fairtrial_gateway import guards
from fairtrial_gateway.account import CLIENT_RETRIES, Account
from fairtrial_gateway.budget import Budget
from fairtrial_gateway.cluster.budgets import Treasury
from fairtrial_gateway.cluster.shelves import Shelf
from fairtrial_gateway.cluster.tallies import Tallies
from fairtrial_gateway.models import Model, Providers
from fairtrial_gateway.question import Question
from fairtrial_gateway.refusal import Refusal, refuse
from fairtrial_gateway.report import Report
from fairtrial_gateway.waits import Waits
from fairtrial_wire.node import Node
from fairtrial_wire.v1.secrets_pb2 import ReleaseModelKeysRequest

_MAX_KEYS_AN_ACCOUNT = 1000
_EDITION = """
    SELECT md5(concat(models, (
        SELECT string_agg(name || md5(box), ' ' ORDER BY name) FROM secrets
        WHERE scope = 'account:' || $1
    ))) FROM accounts WHERE name = $1
"""


class _Member(Account):
    patience = CLIENT_RETRIES
    max_requests = 1024

    def __init__(
        self, principal: Principal, shelf: Shelf, budgets: dict[Budget, str], tallies: Tallies
    ) -> None:
        """`budgets` gives each one's owner."""
        super().__init__(principal.key, tuple(budgets), Waits())
        self._principal, self._shelf, self._owners = principal, shelf, budgets
        self._tallies = tallies

    async def catalogue(self) -> Sequence[str]:
        return await self._shelf.catalogue()

    async def model(self, question: Question) -> Model:
        model = await self._shelf.model(question.model, question.dialect)
        if self.budgets and model.tariff is None:
            message = (
                f"The account has a budget, and {model.plan.id} has no known price. "
                "An admin can give it `prices` on the model list."
            )
            raise refuse(403, "unknown_price", message)
        return model

    def inspect(self, question: Question) -> None:
        guards.one_model(guards.reach_for(question))

    def end(self, report: Report) -> None:
        self._tallies.add(self._principal, report)

    def out_of_money(self, budget: Budget) -> Refusal:
        message = (
            f"What is left of this month's budget of ${budget.cap:f} for {self._owners[budget]} "
            "does not cover the call."
        )
        return refuse(402, "max_cost", message).stopping("max_cost")


@dataclass(frozen=True)
class _Terms:
    """An account's, until its model list, its secrets or the month change."""

    edition: tuple[str, date]
    shelf: Shelf
    budgets: dict[str | None, Budget] = field(default_factory=dict)
    """By holder. None is the whole account."""
    members: dict[str, _Member] = field(default_factory=dict)


class Members:
    """Each request asks the database, so a revoked key or a changed list takes effect at once."""

    def __init__(
        self, node: Node, providers: Providers, treasury: Treasury, tallies: Tallies
    ) -> None:
        self._node, self._providers, self._tallies = node, providers, tallies
        self._treasury, self._database = treasury, treasury.database
        self._terms: dict[str, _Terms] = {}
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def find(self, key: str) -> Account | None:
        try:
            principal = await authenticate(self._database, key)
            principal.require("member")
            ((stamp,),) = await self._database.rows(_EDITION, principal.account)
            async with self._turns[principal.account]:
                return await self._member(principal, (stamp, this_month()))
        except Unauthenticated:
            return None
        except Forbidden as error:
            raise refuse(403, "forbidden", str(error)) from None
        except (Unreachable, Fault) as error:
            raise refuse(503, "unavailable", str(error)) from None

    async def _member(self, principal: Principal, edition: tuple[str, date]) -> _Member:
        account = principal.account
        if not (terms := self._terms.get(account)) or terms.edition != edition:
            terms = self._terms[account] = _Terms(edition, await self._shelf(account))
        if member := terms.members.get(principal.key):
            return member
        models, budgets = terms.shelf.models, {}
        caps = {holder_of(principal): models.key_budget_usd, None: models.endpoint_budget_usd}
        for holder, cap in caps.items():
            if cap:
                if holder not in terms.budgets:
                    terms.budgets[holder] = await self._budget(account, holder, edition[1], cap)
                budgets[terms.budgets[holder]] = holder or account
        if len(terms.members) >= _MAX_KEYS_AN_ACCOUNT:
            del terms.members[next(iter(terms.members))]
        member = _Member(principal, terms.shelf, budgets, self._tallies)
        return terms.members.setdefault(principal.key, member)

    async def _shelf(self, account: str) -> Shelf:
        """The list comes with the keys, so that no key goes to an address of another edition."""
        signer = self._node.signer(f"endpoint-{secrets.token_hex(6)}")
        asked = ReleaseModelKeysRequest(account=account)
        reply = await self._node.secrets(signer.execution).ReleaseModelKeys(asked)
        if not reply.models:
            raise Forbidden(f"The endpoint serves an account's model list, and {account} has none.")
        keys = orjson.loads(signer.key.unseal(reply.sealed_values))
        keys = {name: key.strip() for name, key in keys.items()}
        return Shelf(ModelList.model_validate_json(reply.models), keys, self._providers)

    async def _budget(self, account: str, holder: str | None, month: date, cap: Decimal) -> Budget:
        rows = await usage_of(self._database, account, month, holder)
        spent = sum((row.cost_usd for row in rows if row.cost_usd), Decimal(0))
        return await self._treasury.open(f"{account} {month:%Y-%m} {holder or ''}", cap, spent)
