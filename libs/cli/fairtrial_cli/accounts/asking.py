"""Asks the cluster to which the user is signed in, and prints what it answers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from fairtrial_cli.terminal import print_table, tell

if TYPE_CHECKING:
    from fairtrial._accounts import Accounts


def signed_in() -> Accounts:
    from fairtrial._accounts import Accounts
    from fairtrial._sign_in import current_sign_in

    sign_in = current_sign_in()
    click.get_current_context().call_on_close((line := sign_in.line()).close)
    return Accounts(line, sign_in.root)


def tabulate(as_json: bool, name: str, rows: Sequence[Mapping[str, Any]], none: str) -> None:
    if as_json or not rows:
        tell(as_json, {name: rows}, none)
    else:
        header = [column.capitalize() for column in rows[0]]
        print_table(header, ([_cell(*cell) for cell in row.items()] for row in rows))


def _cell(column: str, value: object) -> str:
    if column in ("at", "created", "expires") and value:
        return f"{str(value)[:19].replace('T', ' ')}Z"
    return "yes" if value is True else str(value or "-")
