"""What an account's keys used at the cluster's endpoint, by day (UTC), key and model."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal

from fairtrial_cluster.access import Principal
from fairtrial_cluster.database import Database
from fairtrial_formats.errors import InputError

_WRITE = """
    INSERT INTO endpoint_usage (
        gateway, account, day, key, holder, model,
        calls, failed, input_tokens, output_tokens, cost_usd, unpriced
    ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
    ON CONFLICT (gateway, day, key, model) DO UPDATE
    SET calls = $7, failed = $8, input_tokens = $9, output_tokens = $10, cost_usd = $11,
        unpriced = $12
    WHERE endpoint_usage.calls <= $7
"""
_READ = """
    SELECT day, key, holder, model, sum(calls)::bigint, sum(failed)::bigint,
           sum(input_tokens), sum(output_tokens), trim_scale(sum(cost_usd)), sum(unpriced)::bigint
    FROM endpoint_usage
    WHERE account = $1 AND day >= $2 AND ($3::text IS NULL OR holder = $3)
    GROUP BY day, holder, key, model ORDER BY day, holder, key, model
"""


@dataclass(frozen=True)
class Used:
    day: date
    key: str
    """Its id."""
    holder: str
    """The key's person, or its ACCOUNT/PROJECT."""
    model: str
    calls: int
    failed: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: Decimal | None
    """The sum of the costs that are known."""
    unpriced: int
    """Calls that were answered, or cut short, at an unknown cost."""


def holder_of(principal: Principal) -> str:
    return principal.person or principal.project or ""


async def record_usage(
    database: Database, gateway: str, totals: Sequence[tuple[str, Used]]
) -> None:
    """Each is an account, and all that this one gateway has counted so far."""
    rows = [(gateway, account, *astuple(used)) for account, used in totals]
    await database.run(lambda connection: connection.executemany(_WRITE, rows))


def this_month() -> date:
    return datetime.now(UTC).date().replace(day=1)


async def usage_of(
    database: Database, account: str, since: date, holder: str | None = None
) -> list[Used]:
    found = [Used(*row) for row in await database.rows(_READ, account, since, holder)]
    # PostgreSQL's sums come as decimals.
    return [
        replace(u, input_tokens=_whole(u.input_tokens), output_tokens=_whole(u.output_tokens))
        for u in found
    ]


def _whole(count: int | None) -> int | None:
    return None if count is None else int(count)


async def visible_usage(database: Database, principal: Principal, since: str) -> list[Used]:
    """An admin sees every key's. Anyone else sees their own."""
    try:
        first = date.fromisoformat(since) if since else this_month()
    except ValueError:
        raise InputError(f"{since[:40]!r} is not a day, such as 2027-01-31.") from None
    own = None if principal.has("admin") else holder_of(principal)
    return await usage_of(database, principal.account, first, own)
