"""`fairtrial gateway`. A library imports no service, so each command runs the service's module."""

import json
import os
import subprocess
import sys
from datetime import datetime
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import click

from fairtrial_cli.terminal import Exit, json_option, print_json, print_table, say, tell
from fairtrial_cli.usage import day_of, dollars, show_usage, since_option
from fairtrial_formats.errors import FairtrialError, InputError

_PRICES = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_only_key = click.option("--key", "key", metavar="NAME", help="Only this key's.")


def _command(order: str, options: dict[str, Any]) -> list[str]:
    # -P keeps the current folder, which may be anyone's project, off the import path.
    return [sys.executable, "-P", "-m", "fairtrial_gateway.alone", order, json.dumps(options)]


def _ask(order: str, **options: Any) -> Any:
    done = subprocess.run(_command(order, options), stdout=subprocess.PIPE, check=False)
    if done.returncode == Exit.BAD_INPUT:
        raise InputError(json.loads(done.stdout)["error"]["message"])
    if done.returncode:
        raise FairtrialError("The gateway failed unexpectedly.")
    return json.loads(done.stdout)


def _amount(text: str) -> str:
    try:
        if 0 <= Decimal(text) < 10**9:
            return f"{Decimal(text).quantize(Decimal('1e-12')).normalize():f}"
    except InvalidOperation:
        pass
    raise click.BadParameter(f"{text!r} is not an amount of US dollars, such as 2.50.")


def _prices(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    prices = {}
    for each in given:
        model, _equals, listed = each.rpartition("=")
        amounts = listed.split(",")
        if not model or not 2 <= len(amounts) <= len(_PRICES):
            raise click.BadParameter(
                f"{each!r} is not MODEL=INPUT,OUTPUT, as in openai/mine=0.5,2."
            )
        prices[model] = dict(zip(_PRICES, map(_amount, amounts), strict=False))
    return prices


@click.group(invoke_without_command=True)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=4000,
    show_default=True,
    help="0 takes a free one.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--price",
    "prices",
    metavar="MODEL=INPUT,OUTPUT",
    multiple=True,
    callback=_prices,
    help="US dollars for a million tokens. Cache read, write and one-hour write may follow.",
)
@click.option(
    "--responses/--no-responses",
    default=None,
    help="Whether OPENAI_BASE_URL serves Responses. By default, only OpenAI's own does.",
)
@click.option("--traces/--no-traces", default=True, help="Whether to keep requests and replies.")
@json_option
@click.pass_context
def gateway(context: click.Context, /, **options: Any) -> None:
    """Serve models to any OpenAI or Anthropic client, with budgets and a record."""
    if context.invoked_subcommand is None:
        os.execv(sys.executable, _command("serve", options))


@gateway.group()
def key() -> None:
    """Make, list and revoke client keys."""


@key.command()
@click.argument("name")
@click.option(
    "--budget-usd",
    metavar="AMOUNT",
    callback=lambda _, __, text: None if text is None else _amount(text),
    help="A cap on all that the key ever spends.",
)
@click.option(
    "--model", "-m", "models", multiple=True, help="Allow only these; * matches anything."
)
@json_option
def create(as_json: bool, **options: Any) -> None:
    """Make a key, and print it once."""
    made = _ask("create_key", **options)
    tell(as_json, made, made["key"])
    if not as_json:
        say("Only its hash is stored, so it cannot be shown again.", err=True)


@key.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """List the keys, with what each has spent."""
    listed = _ask("list_keys")
    rows = [
        (
            each["name"] + (" (revoked)" if each["revoked"] else ""),
            each["created"][:10],
            dollars(each["spent_usd"]),
            dollars(each["budget_usd"]),
            ", ".join(each["models"]) or "any",
        )
        for each in listed["keys"]
    ]
    if as_json:
        print_json(listed)
    elif rows:
        print_table(("Key", "Created", "Spent", "Budget", "Models"), rows)
    else:
        say("There is no key. Make one with `fairtrial gateway key create NAME`.")


@key.command()
@click.argument("name")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """Revoke a key. A running gateway refuses its next request."""
    tell(as_json, _ask("revoke_key", name=name), f"Revoked {name}.")


@gateway.command()
@since_option
@_only_key
@json_option
def usage(since: datetime | None, key: str | None, as_json: bool) -> None:
    """Show calls, tokens and cost by day, key and model."""
    show_usage(as_json, _ask("usage", since=day_of(since), key=key)["usage"], "day", "key", "model")


@gateway.command()
@click.option(
    "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A JSONL file."
)
@since_option
@_only_key
@json_option
def traces(output: Path, since: datetime | None, key: str | None, as_json: bool) -> None:
    """Write the recorded calls as conversations, one on each line."""
    written = _ask("traces", since=day_of(since), key=key, output=str(output))
    tell(as_json, written, f"Conversations written to {output}: {written['conversations']:,}.")
