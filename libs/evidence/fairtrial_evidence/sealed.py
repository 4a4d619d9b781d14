"""An episode as its two witnesses sealed it. Scores and derived files come from this alone."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from fairtrial_evidence.chain import check_links, parse_calls, parse_steps
from fairtrial_formats import records
from fairtrial_formats.document import digest_of
from fairtrial_formats.errors import Code, Fault
from fairtrial_formats.results import GRADING_FILE, REWARDS_FILE
from fairtrial_formats.signed import Role, Seal
from fairtrial_scores.spending import total_usage
from fairtrial_trust.certificates import check_seal
from fairtrial_trust.keys import Untrusted

WITNESSES: dict[str, Role] = {
    records.STEPS_FILE: "app-host",
    records.CALLS_FILE: "gateway",
    records.APP_CALLS_FILE: "gateway",
    records.VERIFIER_CALLS_FILE: "gateway",
    records.SECRETS_FILE: "secrets",
    GRADING_FILE: "verifier",
    REWARDS_FILE: "verifier",
}
"""Whose seal each file needs."""


def _only[Entry](kind: type[Entry], entries: Iterable[object]) -> list[Entry]:
    return [entry for entry in entries if type(entry) is kind]


def check_record(content: bytes, root: bytes, execution: str, seal: Seal) -> None:
    """Raise `Untrusted` unless this is what the right witness sealed for this execution."""
    check_seal(root, seal, WITNESSES[seal.record], execution)
    if seal.record in records.CHAINED_FILES:
        check_links(content, seal)
    elif digest_of(content) != seal.head:
        raise Untrusted(f"it is not what the {WITNESSES[seal.record]} sealed")


def read_record(folder: Path, root: bytes, execution: str, name: str, seal: Seal) -> bytes:
    """A witness's record, from the execution's folder, once its seal has been checked."""
    content = (folder / "artifacts" / name).read_bytes()
    try:
        if seal.record != name:
            raise Untrusted(f"its seal is for {seal.record}")
        check_record(content, root, execution, seal)
    except Untrusted as error:
        raise Fault(Code.FALSE_MESSAGE, f"{name} cannot be trusted: {error}.") from None
    return content


@dataclass(frozen=True)
class SealedEpisode:
    """Either record is empty if the execution failed before its witness opened it."""

    steps_record: bytes = b""
    calls_record: bytes = b""

    @cached_property
    def step_entries(self) -> list[records.StepsEntry]:
        return parse_steps(self.steps_record)

    @cached_property
    def call_entries(self) -> list[records.CallsEntry]:
        return parse_calls(self.calls_record)

    @cached_property
    def steps(self) -> list[records.Step]:
        return _only(records.Step, self.step_entries)

    @cached_property
    def calls(self) -> list[records.Call]:
        return _only(records.Call, self.call_entries)

    @cached_property
    def resets(self) -> list[records.Reset]:
        return _only(records.Reset, self.step_entries)

    @cached_property
    def finals(self) -> list[records.Final]:
        return _only(records.Final, self.step_entries)

    def with_steps(self, steps_record: bytes) -> SealedEpisode:
        """The calls are not parsed again."""
        whole = SealedEpisode(steps_record, self.calls_record)
        vars(whole)["call_entries"] = self.call_entries
        return whole

    @property
    def opening(self) -> str:
        return "\n\n".join(reset.observation for reset in self.resets if reset.observation)

    @property
    def tools(self) -> list[dict[str, object]]:
        return next((entry.tools for entry in _only(records.Offered, self.step_entries)), [])

    @property
    def steps_closed(self) -> records.StepsClosed | None:
        return next(iter(_only(records.StepsClosed, self.step_entries[-1:])), None)

    @property
    def calls_closed(self) -> records.CallsClosed | None:
        return next(iter(_only(records.CallsClosed, self.call_entries[-1:])), None)

    @property
    def error(self) -> records.Error | None:
        """Why a witness holds that the episode cannot be graded. An App's death is final."""
        closings = (self.steps_closed, self.calls_closed)
        return next((closed.error for closed in closings if closed and closed.error), None)

    @cached_property
    def snapshots(self) -> dict[str, list[records.Snapshot]]:
        """By App: the first, one for each step that left one, and the last."""
        found: dict[str, list[records.Snapshot]] = {reset.app: [] for reset in self.resets}
        for entry in self.step_entries:
            snapshot, app = getattr(entry, "snapshot", None), getattr(entry, "app", None)
            if snapshot and app:
                found[app].append(snapshot)
        return found

    @property
    def known_cost(self) -> Decimal | None:
        """Over every seat, leaving out the calls whose cost is unknown."""
        costs = [call.cost_usd for call in self.calls if call.cost_usd is not None]
        return sum(costs, Decimal()) if costs else None

    def answered(self, seats: Collection[str]) -> list[records.Call]:
        """The calls of these seats that a model answered."""
        return [call for call in self.calls if call.seat in seats and call.error is None]

    def spending(self, seats: Collection[str]) -> tuple[records.Usage | None, Decimal | None]:
        """Totals, each of which is unknown if it is unknown for any call that was answered."""
        billed = [c for c in self.calls if c.seat in seats and (c.error is None or c.usage)]
        costs = [call.cost_usd for call in billed if call.cost_usd is not None]
        cost = sum(costs, Decimal()) if billed and len(costs) == len(billed) else None
        return total_usage([call.usage for call in billed]), cost
