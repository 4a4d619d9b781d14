"""CSV, with a row for every Trial, that is safe to open in a spreadsheet."""

import csv
import re
from pathlib import Path
from typing import Any

from fairtrial_exports.selection import Selection, feedback_on
from fairtrial_formats.results import TrialResult
from fairtrial_formats.values import dumps

_CELL_CHARACTERS = 32_000
"""A little under the most that Excel holds in a cell."""
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def cell(value: Any) -> Any:
    if isinstance(value, dict | bool):
        value = dumps(value).decode()
    if not isinstance(value, str):
        return value
    text = _CONTROL.sub("\ufffd", value)
    text = f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
    return text if len(text) <= _CELL_CHARACTERS else f"{text[:_CELL_CHARACTERS]}…"


def _row(selection: Selection, trial: TrialResult, names: list[str]) -> dict[str, Any]:
    stored, labels = selection.stored(trial), selection.labels(trial)
    last = {name: labels.pop(name) for name in ("trust", "provenance", "permissions")}
    del labels["scores"]
    return {
        **labels,
        **{f"score:{name}": trial.scores.get(name) for name in names},
        **{name: getattr(trial, name) for name in ("group", "turns", "actions", "app_errors")},
        "seconds": trial.seconds,
        "input_tokens": trial.usage.input_tokens if trial.usage else None,
        "output_tokens": trial.usage.output_tokens if trial.usage else None,
        "cost_usd": trial.cost_usd,
        "answer": stored.answer.answer if stored and stored.answer else None,
        "feedback": feedback_on(stored),
        **last,
    }


def write_csv(selection: Selection, path: Path) -> int:
    names = list(dict.fromkeys(name for trial in selection.trials for name in trial.scores))
    # Excel reads UTF-8 only after a byte-order mark, and may split unquoted text at a semicolon.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for index, trial in enumerate(selection.trials):
            row = _row(selection, trial, names)
            if not index:
                writer.writerow(map(cell, row))
            writer.writerow(map(cell, row.values()))
    return len(selection.trials)
