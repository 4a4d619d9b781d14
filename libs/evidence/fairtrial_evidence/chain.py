"""Hash-chained records: each line names the digest of the one before, and a seal signs the last."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import orjson
from pydantic import TypeAdapter

from fairtrial_formats.document import Document, digest_of
from fairtrial_formats.errors import Code, Fault
from fairtrial_formats.records import CallsEntry, StepsEntry
from fairtrial_formats.signed import Seal
from fairtrial_formats.values import dumps, loads
from fairtrial_trust.certificates import Signer
from fairtrial_trust.keys import Untrusted
from fairtrial_trust.redaction import Redactor

_START = digest_of(b"")


def _link(seq: int, prev: str) -> bytes:
    return b'{"seq":%d,"prev":"%b",' % (seq, prev.encode())


class RecordWriter:
    """Appends entries as they happen, redacted before they are hashed."""

    def __init__(self, path: Path, redactor: Redactor | None = None) -> None:
        self._path = path
        self._redactor = redactor
        self._head = _START
        self._length = 0
        self.failure: Fault | None = None

    def append(self, entry: Document) -> None:
        """A failed write is kept for `seal` to raise, so that no caller can play on past it."""
        body = entry.to_json()
        if self._redactor and self._redactor.finds(body):
            body = dumps(self._redactor.value(loads(body)))
        line = memoryview(b"".join((_link(self._length, self._head), memoryview(body)[1:], b"\n")))
        try:
            # Opened for each line, so that a thousand executions hold no descriptors.
            file = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
            try:
                rest = line
                while rest:
                    rest = rest[os.write(file, rest) :]
            finally:
                os.close(file)
        except OSError as error:
            message = f"Cannot write {self._path}: {error.strerror}."
            self.failure = Fault(Code.STORAGE_FAILED, message)
        self._head = digest_of(line[:-1])
        self._length += 1

    def seal(self, signer: Signer) -> Seal:
        if self.failure:
            raise self.failure
        return signer.seal(self._path.name, self._head, self._length)


def check_links(content: bytes, seal: Seal) -> None:
    """Raise `Untrusted`, naming the line, unless `content` is the record that `seal` covers."""
    lines = list(_lines(content))
    if content and not content.endswith(b"\n"):
        raise Untrusted(f"line {len(lines)} is cut short, or was added")
    head, view = _START, memoryview(content)
    for seq, (start, end) in enumerate(lines):
        if not content.startswith(b'{"seq":%d,' % seq, start, end):
            raise Untrusted(f"line {seq + 1} was changed, added, removed or moved")
        if not content.startswith(_link(seq, head), start, end):
            raise Untrusted(f"line {max(seq, 1)}, or the next one's link to it, was changed")
        head = digest_of(view[start:end])
    if len(lines) != seal.length:
        raise Untrusted(f"it has {len(lines)} lines, and its witness sealed {seal.length}")
    if head != seal.head:
        raise Untrusted(f"line {len(lines)} was changed, or the chain was computed again")


def _lines(content: bytes) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. Copying a large record would cost more than hashing it."""
    start = 0
    while (end := content.find(b"\n", start)) >= 0:
        yield start, end
        start = end + 1
    if start < len(content):
        yield start, len(content)


def _bodies(content: bytes) -> Iterator[bytes]:
    """Each entry without its link."""
    link_end, view = len(_START) + len(b',"prev":"",'), memoryview(content)
    for start, end in _lines(content):
        yield b"{" + view[content.index(b",", start, end) + link_end : end]


@cache
def _steps() -> TypeAdapter[StepsEntry]:
    return TypeAdapter(StepsEntry)


@cache
def _calls() -> TypeAdapter[list[CallsEntry]]:
    return TypeAdapter(list[CallsEntry])


def parse_steps(content: bytes) -> list[StepsEntry]:
    return list(map(_steps().validator.validate_json, _bodies(content)))


def parse_calls(content: bytes) -> list[CallsEntry]:
    return _calls().validate_python(list(map(orjson.loads, _bodies(content))))
