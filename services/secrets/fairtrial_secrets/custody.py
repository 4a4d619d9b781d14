"""The values of one Job, from admission until it ends."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fairtrial_evidence.chain import RecordWriter
from fairtrial_formats.errors import Code, Fault, InputError
from fairtrial_formats.plan import Plan
from fairtrial_formats.records import Opened, Released
from fairtrial_formats.signed import Role, Seal
from fairtrial_trust.boxes import unseal_with
from fairtrial_trust.certificates import Signer
from fairtrial_trust.grants import CARRIERS, Grant, grants
from fairtrial_trust.keys import Key, Untrusted
from fairtrial_trust.redaction import MIN_SECRET_LENGTH

Values = Mapping[str, Mapping[str, str]]
"""By holder, then by name."""
_VALUES: TypeAdapter[Values] = TypeAdapter(Values, config={"defer_build": True})


def gather_values(
    plan: Plan, given: Values, stored: Callable[[Grant], str | None], *, remote: bool = False
) -> Values:
    """Each grant's value: what the submitter sent for that holder, or else what is stored."""
    values: dict[str, dict[str, str]] = defaultdict(dict)
    problems: dict[str, None] = {}
    for grant in grants(plan):
        try:
            value = given.get(grant.holder, {}).get(grant.name) or stored(grant)
        except InputError as error:
            raise Fault(Code.BAD_INPUT, str(error)) from None
        if not value:
            problems[grant.lack(remote=remote)] = None
        elif len(value) < MIN_SECRET_LENGTH and grant.kind != "model key":
            problems[
                f"{grant.name} has fewer than {MIN_SECRET_LENGTH} characters, so it cannot be "
                "redacted without harming other text. If it is no secret, put it under "
                "`runtime.variables`."
            ] = None
        else:
            values[grant.holder][grant.name] = value
    if problems:
        raise Fault(Code.BAD_INPUT, "\n".join(problems))
    return dict(values)


def given_values(keys: Sequence[Key], sealed: bytes) -> Values:
    try:
        return _VALUES.validate_python(unseal_with(keys, sealed) if sealed else {})
    except Untrusted, ValidationError:
        problem = "its values are not names and texts, sealed to this secrets service"
        raise Fault(Code.BAD_INPUT, f"The Job was refused: {problem}.") from None


def values_of(values: Values, holder: str, service: Role) -> Mapping[str, str]:
    if service not in CARRIERS.get(holder.partition(":")[0], ()) or holder not in values:
        raise Fault(Code.FALSE_MESSAGE, f"The plan gives the {service} nothing for {holder}.")
    return values[holder]


class Custody:
    def __init__(self, job: str, values: Values, record: Path) -> None:
        self._job, self._values, self._path = job, values, record
        self._record: RecordWriter | None = None

    def release(self, holder: str, service: Role, execution: str) -> Mapping[str, str]:
        values = values_of(self._values, holder, service)
        if self._record is None:
            self._record = RecordWriter(self._path)
            self._record.append(Opened(execution=self._job, at=time.time_ns()))
        for name in values:
            self._record.append(
                Released(
                    at=time.time_ns(),
                    name=name,
                    holder=holder,
                    service=service,
                    execution=execution,
                )
            )
        return values

    def seal(self, signer: Signer) -> Seal | None:
        return self._record.seal(signer) if self._record else None
