"""Reading the one number that a reply gives."""

import re
from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

_MAX_CHARACTERS = 200
_NEARBY = 40
_TOLERANCE = Fraction(1, 10**9)
_SCALES = {
    "%": Fraction(1, 100),
    "percent": Fraction(1, 100),
    "thousand": Fraction(10**3),
    "million": Fraction(10**6),
    "billion": Fraction(10**9),
    "trillion": Fraction(10**12),
}
_SPELLINGS = (
    (re.compile(r"\\[dt]?frac(?:\{(-?[\d.]++)\}|(\d))(?:\{([\d.]++)\}|(\d))"), r"\1\2/\3\4"),
    (re.compile(r"\{,\}|,\\!|(?<=\d)(?:\\,|[\u2009\u202f])(?=\d{3})"), ","),
    (re.compile(r"(?<=\d) ?(?:\\times|\\cdot|[×x*]) ?10\^\{?([-+]?\d++)\}?"), r"e\1"),
    (re.compile(r"\^\{?\\circ\}?|\\?[$€£¥₹]|\\(?=%)"), ""),
    (re.compile(r"(?<![\w ])–(?=\d)|(?<=\D )–(?=\d)"), "-"),
    (re.compile("½"), " 1/2"),
    (re.compile("¼"), " 1/4"),
    (re.compile("¾"), " 3/4"),
)
_NUMBER = re.compile(
    rf"""(?<![\w.])(?<!\w\^)(?<!not[ ])(?<!not[ ]-)
    (?:(?<![)%])(?P<sign>[-+]))?
    (?:(?P<whole>\d++)[ ]{{1,2}}(?=\d++/\d))?
    (?P<digits>\.?\d++(?>(?:[.,]\d++)*))
    (?:e(?P<exponent>[-+]?\d++))?
    (?:[ ]?/[ ]?(?P<divisor>\d++(?>(?:[.,]\d++)*)))?
    (?:[ ]?(?P<scale>{"|".join(_SCALES)})(?![a-z]))?""",
    re.IGNORECASE | re.VERBOSE,
)
_PLAIN_DIGITS = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d+)?")
_WORKING = re.compile(r"(?:[\W\d]|\b(?:times|cdot|div|[a-z])\b)*=")
_JOINER = re.compile(
    r"(?>(?:[\s,;/+*×÷–•-]|\)\s*\(|\\times|\\cdot|\b(?:or|and|to|maybe|perhaps|possibly)\b)*)"
    r"|[^\W\d]*+ ?[^\W\d]*+,? or(?: maybe| perhaps| possibly)? ",
    re.IGNORECASE,
)
_OPERATOR_BEFORE = re.compile(r"(?:sqrt|√|\^|\d:)[{(]?\Z")
_OPERATOR_AFTER = re.compile(r"[\^²³]| ?(?:\\sqrt|\\pi|[√π])|[:/]\d")


@dataclass(frozen=True)
class Number:
    text: str
    face: Fraction
    scale: Fraction | None
    """What a trailing `%` or `million` multiplies by."""

    def equals(self, other: Number) -> bool:
        """A question may ask for "the percentage", so 50% is both 0.5 and 50."""
        if _close(self.face * (self.scale or 1), other.face * (other.scale or 1)):
            return True
        return not (self.scale and other.scale) and _close(self.face, other.face)


def parse(text: str) -> Number | None:
    """The number that is the whole of a text, if it can be read in only one way."""
    found = _NUMBER.fullmatch(_respelled(text).strip())
    return _read(found) if found else None


def first(text: str) -> Number | None:
    """The number that a marked answer opens with, after any sum that leads to it."""
    text = _respelled(text)
    working = _WORKING.match(text)
    return _alone(list(islice(_NUMBER.finditer(text, working.end() if working else 0), 2)), 0)


def last(text: str) -> Number | None:
    return _alone(list(deque(_NUMBER.finditer(_respelled(text)), maxlen=2)), -1)


def _respelled(text: str) -> str:
    for pattern, plain in _SPELLINGS:
        text = pattern.sub(plain, text)
    return text


def _alone(neighbours: list[re.Match[str]], index: int) -> Number | None:
    """One of up to two numbers, unless it is part of a list, a range or an expression."""
    if not neighbours:
        return None
    found = neighbours[index]
    text, number = found.string, _read(found)
    if _OPERATOR_BEFORE.search(text, max(0, found.start() - _NEARBY), found.start()):
        return None
    if number is None or _OPERATOR_AFTER.match(text, found.end()):
        return None
    if len(neighbours) == 2:
        between = text[neighbours[0].end() : neighbours[1].start()]
        if _JOINER.fullmatch(between) and not _restated(*neighbours, between=between):
            return None
    return number


def _restated(*pair: re.Match[str], between: str) -> bool:
    """As in "1/2, or 0.5"."""
    one, other = map(_read, pair)
    return bool(one and other and one.equals(other) and not set(between) & set("+-*×÷/\\"))


def _read(found: re.Match[str]) -> Number | None:
    digits, divisor, exponent = found["digits"], found["divisor"] or "1", found["exponent"] or "0"
    if len(found[0]) > _MAX_CHARACTERS or len(exponent.lstrip("+-")) > 3:
        return None
    if not (_PLAIN_DIGITS.fullmatch(digits) and _PLAIN_DIGITS.fullmatch(divisor)):
        return None
    above, below = (Fraction(part.replace(",", "")) for part in (digits, divisor))
    if not below:
        return None
    size = int(found["whole"] or 0) + above * Fraction(10) ** int(exponent) / below
    scale = _SCALES.get((found["scale"] or "").lower())
    return Number(found[0], -size if found["sign"] == "-" else size, scale)


def _close(one: Fraction, other: Fraction) -> bool:
    """Whole numbers are exact; others may carry the rounding of the program that wrote them."""
    if one.denominator == other.denominator == 1:
        return one == other
    return abs(one - other) <= _TOLERANCE * min(Fraction(1), abs(other))
