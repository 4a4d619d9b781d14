"""Records every call, in the format of an execution's `calls.jsonl` with keys for seats."""

import os
import time
from pathlib import Path

import orjson

from fairtrial_evidence.chain import RecordWriter
from fairtrial_formats.records import Opened
from fairtrial_gateway.deltas import Deltas
from fairtrial_gateway.report import Report
from fairtrial_gateway.totals import today
from fairtrial_trust.redaction import Redactor

_CALLS_A_FILE = 10_000
"""A reader holds one file in memory."""
_REMEMBERED_BYTES = 48 << 20
_OVERHEAD_BYTES = 4096


class Traces:
    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self._folder, self._redactor = folder, redactor
        self._broken = False
        self._begin()

    def recover(self) -> None:
        """A file ends at a failed write: later calls could not refer to the one that it lacks."""
        if self._broken:
            self._begin()

    def add(self, key: str, report: Report) -> None:
        if self._broken or self._calls == _CALLS_A_FILE or self._day != today():
            self._begin()
        # Hundreds of conversations may be under way, so each opening has its own memory.
        opening = hash((key, orjson.dumps(report.question.messages[:2])))
        deltas = self._recent.pop(opening, None)
        self._size -= deltas.size + _OVERHEAD_BYTES if deltas else 0
        deltas = self._recent[opening] = deltas or Deltas()
        self._writer.append(report.call(self._calls, key, deltas))
        if self._writer.failure:
            self._broken = True
            raise self._writer.failure
        self._calls += 1
        self._size += deltas.size + _OVERHEAD_BYTES
        while self._size > _REMEMBERED_BYTES:
            self._size -= self._recent.pop(next(iter(self._recent))).size + _OVERHEAD_BYTES

    def _begin(self) -> None:
        self._broken = True
        self._day, self._calls, self._size = today(), 0, 0
        self._recent: dict[int, Deltas] = {}
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        name = f"{self._day}-{time.time_ns()}-{os.getpid()}"
        path = self._folder / f"{name}.jsonl"
        self._writer = RecordWriter(path, self._redactor)
        self._writer.append(Opened(execution=name, at=time.time_ns()))
        if self._writer.failure:
            path.unlink(missing_ok=True)
            raise self._writer.failure
        self._broken = False
