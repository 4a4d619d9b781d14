"""The service's side of `fairtrial gateway`, whose command line may not import a service.

It takes an order's name, and its options as JSON. Every order but `serve` prints one JSON value.
"""

import gc
import sys
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path
from typing import Any

from fairtrial_formats.errors import FairtrialError
from fairtrial_formats.plan import Prices
from fairtrial_formats.values import dumps, loads
from fairtrial_gateway.alone.keys import Grant, KeyRing
from fairtrial_gateway.alone.ledger import Ledger
from fairtrial_trust.home import settings_folder

_BAD_INPUT, _INTERRUPTED = 2, 130


def _print(value: object) -> None:
    print(dumps(value).decode(), flush=True)


def create_key(folder: Path, name: str, budget_usd: str | None, models: list[str]) -> None:
    budget = None if budget_usd is None else Decimal(budget_usd)
    _print({"name": name, "key": KeyRing(folder / "keys").create(name, budget, models)})


def revoke_key(folder: Path, name: str) -> None:
    KeyRing(folder / "keys").revoke(name)
    _print({"revoked": name})


def list_keys(folder: Path) -> None:
    from fairtrial_gateway.alone.purses import charged_to

    totals = Ledger(folder / "usage").totals("")

    def spent(grant: Grant) -> Decimal | None:
        if grant.budget_usd is not None:
            return charged_to(folder, grant.name)
        own = [total for total in totals if total.key == grant.name]
        if any(total.unpriced for total in own):
            return None
        return sum((total.cost_usd for total in own if total.cost_usd), Decimal(0))

    keys = [
        grant.model_dump() | {"spent_usd": spent(grant), "revoked": revoked}
        for grant, revoked in sorted(KeyRing(folder / "keys").grants(), key=lambda k: k[0].name)
    ]
    _print({"keys": keys})


def usage(folder: Path, since: str, key: str | None) -> None:
    totals = Ledger(folder / "usage").totals(since)
    _print({"usage": [asdict(total) for total in totals if key in (None, total.key)]})


def traces(folder: Path, since: str, key: str | None, output: str) -> None:
    from fairtrial_evidence.grouping import Conversations, traced_calls

    conversations = Conversations()
    for path in sorted(folder.glob("traces/*.jsonl")):
        calls = traced_calls(path) if path.name >= since else []
        for call in calls:
            if key in (None, call.seat):
                conversations.add(calls, call)
    found = conversations.take_all()
    with open(output, "wb") as file:
        file.writelines(dumps(conversation) + b"\n" for conversation in found)
    _print({"conversations": len(found), "path": output})


def serve(folder: Path, as_json: bool, prices: dict[str, Any], **options: Any) -> None:
    import uvloop

    from fairtrial_gateway.alone import server
    from fairtrial_wire import telemetry
    from fairtrial_wire.process import fit_for_serving

    def announce(url: str) -> None:
        if as_json:
            _print({"url": url})
        else:
            print(f"The gateway is at {url}. Give its clients one of its keys, and:")
            print(f"  OPENAI_BASE_URL={url}/v1\n  ANTHROPIC_BASE_URL={url}", flush=True)

    fit_for_serving()
    gc.freeze()
    priced = {name: Prices(**each) for name, each in prices.items()}
    with telemetry.reporting_as("gateway"):
        uvloop.run(server.serve(folder, announce, prices=priced, **options))


def main(order: str, encoded: str) -> int:
    orders: dict[str, Any] = {
        each.__name__: each for each in (create_key, revoke_key, list_keys, usage, traces, serve)
    }
    options = loads(encoded)
    try:
        orders[order](settings_folder() / "gateway", **options)
    except (FairtrialError, OSError) as error:
        if order == "serve":
            print(f"Error: {error}", file=sys.stderr)
        if options.get("as_json", True):
            _print({"error": {"code": "bad_input", "message": str(error)}})
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
