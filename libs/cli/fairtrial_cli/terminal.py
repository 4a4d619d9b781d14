"""Everything that a command prints goes through here, where foreign text is kept as text."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Any

import click

from fairtrial_formats.prose import clip, safe


class Exit(IntEnum):
    DONE = 0
    FAULT = 1
    BAD_INPUT = 2
    BELOW_THE_BAR = 3
    INTERRUPTED = 130


def json_option[Command: Callable[..., Any]](command: Command) -> Command:
    return click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")(command)


def remote_option[Command: Callable[..., Any]](command: Command) -> Command:
    return click.option("--remote", is_flag=True, help="On the cluster.")(command)


job_argument = click.argument("job_id", metavar="[JOB]", default="latest")


def one_line(text: str, width: int = 100) -> str:
    return clip(" ".join(text.split()), width)


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    click.secho(safe(text), err=err, **style)


def warn(text: str) -> None:
    say(text, err=True, fg="yellow")


def print_error(message: str) -> None:
    click.echo(click.style("Error: ", fg="red", bold=True) + safe(message), err=True)


def print_json(value: object) -> None:
    from fairtrial_formats.values import dumps

    click.echo(dumps(value, indent=2))


def tell(as_json: bool, document: object, sentence: str) -> None:
    if as_json:
        print_json(document)
    else:
        say(sentence)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], most: int | None = None
) -> None:
    every = list(rows)
    cells = [list(header), *([safe(one_line(str(cell))) for cell in row] for row in every[:most])]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]
    click.secho(lines[0], bold=True)
    if lines[1:]:
        click.echo("\n".join(lines[1:]))
    if most and len(every) > most:
        say(f"And {len(every) - most:,} more, which --json lists.")
