"""How a call ends when no model answers it."""

from collections.abc import Mapping

from fairtrial_protocols.errors import Problem

STOP_HEADER = "x-fairtrial-stop"


class Refusal(Exception):
    """An error for the client, which the door writes in the client's protocol."""

    def __init__(
        self,
        problem: Problem,
        headers: Mapping[str, str] | None = None,
        bodies: Mapping[str, bytes] | None = None,
    ) -> None:
        super().__init__(problem.message)
        self.problem = problem
        self.headers = headers or {}
        self.bodies = bodies or {}
        """The provider's own bytes, under the name of the protocol that they are in."""

    def stopping(self, reason: str) -> Refusal:
        """The same error, marked as one that ends play. The official SDKs do not retry it."""
        headers = {**self.headers, STOP_HEADER: reason, "x-should-retry": "false"}
        return Refusal(self.problem, headers, self.bodies)


def refuse(status: int, code: str, message: str) -> Refusal:
    return Refusal(Problem(status, message, code))
