"""The rows of a CSV or TSV table. Cells stay text, except in the columns that hold JSON."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from fairtrial_formats.document import Json
from fairtrial_project.columns import sources_of
from fairtrial_project.json_values import parse_json
from fairtrial_project.manifests import Columns, TaskManifest
from fairtrial_project.problems import Place, Problem, Problems, advice, quoted
from fairtrial_project.rows import MAX_TABLE_MB, Rows

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20
_HOLD_JSON = ("info", "state", "reference", "provenance", "permissions")
_OWN_NAMES = {field: field for field in TaskManifest.model_fields}


class _Layout(NamedTuple):
    delimiter: str
    header: int = 1
    """The header's line. What stands above it is a title."""
    spaced: bool = False
    """Whether a space follows each delimiter in the header, and so is no part of a cell."""


def sheet_rows(text: str, file: str, columns: Columns | None, problems: Problems) -> Rows:
    """Each row by the names that `columns` uses, or else by the names of a Task's fields."""
    csv.field_size_limit(MAX_TABLE_MB << 20)
    wanted = sources_of(columns) if columns else list(_OWN_NAMES)
    named = dict(columns) if columns else _OWN_NAMES
    hold_json = {named[field] for field in _HOLD_JSON}
    layout = _find_layout(text, wanted, named["instructions"])
    records = _records(text, layout, file, problems)
    if not (first := next((record for record in records if record[0] >= layout.header), None)):
        return
    header = first[1]
    positions = _positions(header, wanted, Place(file, first[0]), problems, mapped=bool(columns))
    problems.check()
    unnamed = [index for index, name in enumerate(header) if not name.strip() and not columns]
    for line, cells in records:
        place = Place(file, line)
        cells += [""] * (len(header) - len(cells))
        if any(cell.strip() for cell in (*cells[len(header) :], *(cells[i] for i in unnamed))):
            message = f"A cell has no header. Put quotes around text with {layout.delimiter!r}."
            problems.add(place, message)
            continue
        row: dict[str, Json] = {}
        for name, index in positions.items():
            cell = cells[index] if cells[index].strip() else None
            try:
                row[name] = parse_json(cell) if cell and name in hold_json else cell
            except Problem as problem:
                problems.add(place, str(problem), (name,))
                row[name] = None
        yield row, place


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).strip('"').casefold()


def _find_layout(text: str, wanted: list[str], instructions: str) -> _Layout:
    """The layout whose header has the most of the wanted columns, the instructions among them.

    Nothing is guessed from the cells, so a comma in a question cannot change how it is read.
    """
    names, best, best_rank = set(map(_folded, wanted)), _Layout(","), (-1, 0, 0)
    for delimiter in _DELIMITERS:
        records = _records(text[: 1 << 20], _Layout(delimiter), "", Problems())
        for line, cells in islice(records, _HEADER_WITHIN):
            header = set(map(_folded, cells))
            known = len(header & names) if _folded(instructions) in header else 0
            rank = (known, -line, len(cells))
            if rank > best_rank:
                spaced = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
                best, best_rank = _Layout(delimiter, line, spaced), rank
    return best


def _records(
    text: str, layout: _Layout, file: str, problems: Problems
) -> Iterator[tuple[int, list[str]]]:
    """Each record with the line on which it starts, unless it is blank or a Markdown fence."""
    reader = csv.reader(
        io.StringIO(text), delimiter=layout.delimiter, skipinitialspace=layout.spaced, strict=True
    )
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells) and cells != ["```"]:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        message = f'The quotes do not pair up ({error}). Inside quotes, write a quote as "".'
        problems.add(Place(file, line), message)


def _positions(
    header: list[str], wanted: list[str], place: Place, problems: Problems, *, mapped: bool
) -> dict[str, int]:
    indexes: dict[str, list[int]] = {}
    for index, name in enumerate(header):
        indexes.setdefault(_folded(name), []).append(index)
    positions = {}
    for name in wanted:
        found = indexes.get(_folded(name), [])
        if len(found) > 1:
            problems.add(place, f"Two columns are named {quoted(name)}. Rename one.")
        elif found:
            positions[name] = found[0]
        elif mapped:
            problems.add(place, f"There is no column {quoted(name)}. {advice(name, header)}")
    for name in () if mapped else header:
        if name.strip() and _folded(name) not in wanted:
            problems.add(
                place,
                f"Unknown column {quoted(name)}. {advice(name, wanted)} "
                "To use other names, map them under `tasks.columns` in benchmark.yaml.",
            )
    return positions
