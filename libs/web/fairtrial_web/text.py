"""Figures and values, as pages write them."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

from markupsafe import Markup

from fairtrial_formats.prose import dollars, number, safe
from fairtrial_formats.values import dumps, loads, too_deep

NONE = "–"
_DEEPEST_INDENT = 12


def visible(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return safe(value, keep="\r")
    return value


def marked(text: str, sought: str) -> Markup:
    """The text, escaped, with what a search found marked."""
    if not sought:
        return Markup.escape(visible(text))
    parts = re.split(f"({re.escape(sought)})", text, flags=re.I)
    forms = (Markup("{}"), Markup("<mark>{}</mark>"))
    return Markup().join(forms[n % 2].format(visible(part)) for n, part in enumerate(parts))


def as_text(value: object) -> str:
    return value if isinstance(value, str) else dumps(value).decode()


def indented(text: str) -> str:
    """Compact JSON is laid out, provided that this changes nothing but its white space."""
    with suppress(ValueError):
        if as_text(value := loads(text)) == text and not too_deep(value, _DEEPEST_INDENT):
            return dumps(value, indent=2).decode()
    return text


def score(value: float | None, sign: str = "") -> str:
    return NONE if value is None else number(value, sign).replace("-", "\N{MINUS SIGN}")


def money(amount: float | Decimal | None) -> str:
    return NONE if amount is None else dollars(amount)


def whole(count: float) -> str:
    return f"{count:,.0f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NONE
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def when(moment: str | datetime) -> str:
    try:
        return f"{datetime.fromisoformat(str(moment)).astimezone():%Y-%m-%d %H:%M %Z}"
    except ValueError, OverflowError:
        return str(moment)


def twice(name: str) -> tuple[str, str]:
    """An option whose label is its value."""
    return name, name


def words(name: str) -> str:
    return name.replace("_", " ")
