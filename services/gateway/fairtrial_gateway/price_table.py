"""Prices from the `genai-prices` table. Its import is slow, so each answer is kept on disk."""

import hashlib
import os
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import orjson

from fairtrial_formats.plan import ModelPlan, Prices
from fairtrial_gateway.prices import Band, Tariff

_KINDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_Seller = tuple[str | None, str | None]
"""A provider's name, or else its URL."""


def table_tariff(model: ModelPlan, cache: Path) -> Tariff | None:
    """An `endpoint` is priced only if the table knows its URL: a name alone proves nothing."""
    sellers: list[_Seller] = []
    if (model.base_url or "").startswith("https://"):  # OPENAI_BASE_URL may name another seller.
        sellers.append((None, model.base_url))
    if model.provider != "endpoint":
        sellers.append((model.provider, None))
    tariffs = (_tariff(model.name, seller, cache) for seller in sellers)
    return next(filter(None, tariffs), None)


def _tariff(model: str, seller: _Seller, cache: Path) -> Tariff | None:
    now = datetime.now(UTC)
    path = cache / "prices" / hashlib.sha256(orjson.dumps([seller, model])).hexdigest()
    # The table has prices that start on a date, so an answer lasts for that day.
    edition = f"{_installation()} {now:%F}"
    try:
        kept = orjson.loads(path.read_bytes())
    except OSError, ValueError:
        kept = {}
    if kept.get("edition") != edition:
        kept = {"edition": edition, "bands": _look_up(model, seller, now)}
        _keep(path, orjson.dumps(kept))
    bands = {name: tuple(map(Band.model_validate, found)) for name, found in kept["bands"].items()}
    return Tariff("price_table", bands) if bands.get("") else None


def _installation() -> str:
    """Changes with the library's version, and is far quicker to learn."""
    spec = find_spec("genai_prices")
    assert spec and spec.origin
    data = Path(spec.origin).with_name("data.py").stat()
    return f"{data.st_size}-{data.st_mtime_ns}"


def _keep(path: Path, content: bytes) -> None:
    with suppress(OSError):  # Without the cache, the next start is only slower.
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(content)
        os.replace(draft.name, path)


def _look_up(model: str, seller: _Seller, now: datetime) -> dict[str, list[dict[str, Any]]]:
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import TimeOfDateConstraint

    try:
        _, entry = get_snapshot().find_provider_model(model, None, *seller)
    except LookupError:
        return {}
    periods = entry.prices if isinstance(entry.prices, list) else []
    if any(isinstance(period.constraint, TimeOfDateConstraint) for period in periods):
        return {}  # One day's answer cannot stand for prices that change by the hour.
    services: dict[str, Any] = {"": None}
    for variant in entry.price_variants or ():
        if name := variant.when.get("service_tier") or variant.when.get("speed"):
            services[name] = variant.when
    return {name: _bands(entry.get_prices(now, when)) for name, when in services.items()}


def _bands(listed: Any) -> list[dict[str, Any]]:
    rates = {kind: getattr(listed, f"{kind}_mtok") for kind in _KINDS}
    if rates["input"] is None:
        return []
    rates["output"] = rates["output"] or Decimal(0)
    starts = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
    searches = _rate_above(listed.web_searches_kcount, -1)
    return [
        Band(
            above=above,
            prices=Prices.model_validate({k: _rate_above(r, above) for k, r in rates.items()}),
            per_search=searches and searches / 1000,
        ).model_dump(mode="json")
        for above in (-1, *sorted(starts))
    ]


def _rate_above(rate: Any, above: int) -> Decimal | None:
    if rate is None or isinstance(rate, Decimal):
        return rate
    price: Decimal = next((t.price for t in reversed(rate.tiers) if t.start <= above), rate.base)
    return price
