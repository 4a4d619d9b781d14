"""A key's budget, kept in a small file so that it outlasts the process."""

import fcntl
import os
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import orjson

from fairtrial_formats.errors import InputError
from fairtrial_gateway.budget import Budget
from fairtrial_gateway.refusal import refuse

_WIDTH = 96
"""Every write covers the last, in place: it is never seen half done, and needs no free space."""


def _path(folder: Path, name: str) -> Path:
    return folder / "budgets" / f"{name}.json"


def charged_to(folder: Path, name: str) -> Decimal:
    """What counts against a key's budget, with the reservations of calls in flight."""
    path = _path(folder, name)
    try:
        content = path.read_bytes() if path.exists() else b""
        return Decimal(orjson.loads(content)["usd"]) if content else Decimal(0)
    except ValueError, ArithmeticError, LookupError, TypeError:
        raise InputError(f"{path} is damaged. Deleting it renews the key's budget.") from None


class Purse(Budget):
    """A call is written down before it is sent, so killing the gateway makes none free."""

    def __init__(self, folder: Path, name: str, cap: Decimal) -> None:
        path = _path(folder, name)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            # Held for as long as this process lives: two gateways would each spend the budget.
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            super().__init__(cap, charged_to(folder, name))
        except BaseException:
            os.close(self._file)
            raise

    async def reserve(self, amount: Decimal) -> Decimal:
        held = await super().reserve(amount)
        try:
            self._write()
        except OSError as error:
            super().settle(held, Decimal(0))
            message = f"Spending cannot be recorded: {error.strerror}."
            raise refuse(503, "storage_failed", message) from None
        return held

    def settle(self, held: Decimal, cost: Decimal) -> None:
        super().settle(held, cost)
        with suppress(OSError):  # The reservation stays on file, and the next call is refused.
            self._write()

    def _write(self) -> None:
        content = f'{{"version":1,"usd":"{self.cap - self.free}"}}'
        os.pwrite(self._file, content.encode().ljust(_WIDTH), 0)
