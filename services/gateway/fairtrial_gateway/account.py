"""Whoever holds a token for the door: a seat of an execution, or a key of the gateway alone."""

import asyncio
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from fairtrial_gateway.budget import Budget
from fairtrial_gateway.failures import Failure
from fairtrial_gateway.models import Model
from fairtrial_gateway.provider import Provider
from fairtrial_gateway.question import Question
from fairtrial_gateway.refusal import Refusal
from fairtrial_gateway.replay import Replay
from fairtrial_gateway.report import Report
from fairtrial_gateway.waits import Waits
from fairtrial_protocols.form import Body
from fairtrial_protocols.thoughts import Thoughts
from fairtrial_wire import telemetry


@dataclass(frozen=True)
class Patience:
    """For how many seconds a call is tried again."""

    faults: float
    rate_limits: float
    """Counted from the provider's last answer to anyone."""


CLIENT_RETRIES = Patience(faults=1, rate_limits=0)
"""For a client that has retries of its own, and is told of a rate limit at once."""


class Account(ABC):
    patience: ClassVar[Patience]
    max_requests: ClassVar[int]

    def __init__(self, name: str, budgets: tuple[Budget, ...], waits: Waits) -> None:
        self.name = name
        self.budgets = budgets
        self.waits = waits
        self.thoughts: defaultdict[str, Thoughts] = defaultdict(Thoughts)
        self.handlers: set[asyncio.Task[object]] = set()
        """The requests that are being served."""
        self.bytes_in_flight = 0
        self.trace = telemetry.carrier()
        """The span that opened the account, if any, under which its calls belong."""

    @abstractmethod
    async def catalogue(self) -> Sequence[str]:
        """The names of its models."""

    async def begin(self, report: Report) -> None:  # noqa: B027
        """Admit a call. Unless this raises `Refusal`, as the next two may, `end` follows."""

    @abstractmethod
    async def model(self, question: Question) -> Model: ...

    @abstractmethod
    def inspect(self, question: Question) -> None:
        """Refuse a request that reaches for what this account may not have."""

    @abstractmethod
    def end(self, report: Report) -> None: ...

    @abstractmethod
    def out_of_money(self, budget: Budget) -> Refusal: ...

    def replay(self, source: Replay) -> Body:
        raise TypeError("only a seat has a Task to replay")

    def suspect(self, provider: Provider, failure: Failure) -> None:  # noqa: B027
        """A try failed, and it may be that no other will follow."""

    async def judge(self, provider: Provider, failure: Failure) -> Refusal:
        """What to tell the client of a failure that will not be tried again."""
        return failure
