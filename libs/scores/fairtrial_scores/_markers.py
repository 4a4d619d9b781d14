"""Finding the part of a reply that its writer marked as the answer."""

import re
from collections import deque

_BOX = r"\\(?:boxed|fbox) ?\{(?P<box>(?>(?:[^{}]++|\{(?>(?:[^{}]++|\{[^{}]*+\})*)\})*))\}"
_BOXES = re.compile(_BOX)
_MARKER = re.compile(
    rf"""{_BOX}
    | <answer>(?P<tag>(?>(?:[^<]++|<(?!/?answer>))*))</answer>
    | \b(?:answer|(?:correct|best|final)[ ](?:option|choice))
      (?:[ ]is\b(?![ ]not\b)[ ]?:? | [ ]?[:=\uff1a])
    | "(?:final_)?answer"[ ]?:[ ]?(?P<field>"[^"\n]*+"|[-+.\w]++)
    | (?:\bfinal[ ]|^[\# ]*+)answer[ ]*+$
    | ^\#\#\#\#(?=[^\n]*+\Z)  # Only on the last line: elsewhere it is a Markdown heading.
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_TEXT_COMMAND = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*+)\}")
# Two stars between operands are a power, not emphasis.
_DECORATION = re.compile(r"(?<![\w)])\*\*|\*\*(?![\w(])|```\w++\n|`|\\[()\[\]]")


def visible(reply: str) -> str:
    """A reply without the reasoning that some models put before it, or its Markdown and LaTeX."""
    spoken = reply.rpartition("</think>")[2].partition("<think>")[0]
    return undecorated(spoken)


def undecorated(text: str) -> str:
    return _DECORATION.sub("", _TEXT_COMMAND.sub(r"\1", text)).replace("\u2212", "-").strip()


def marked(text: str) -> str | None:
    """What the last marker in a text points to, or None if there is none."""
    markers = deque(_MARKER.finditer(text), maxlen=1)
    if not markers:
        return None
    (last,) = markers
    if last["tag"] is not None:
        return last["tag"].strip()
    if last["field"] is not None:
        return last["field"].strip('"')
    if last["box"] is not None:
        # Boxes side by side are alternatives; the last is no more the answer than the first.
        line = text[text.rfind("\n", 0, last.start()) + 1 : last.end()]
        return " or ".join(dict.fromkeys(box.strip() for box in _BOXES.findall(line)))
    return text[last.end() :].lstrip(" \t\r\n$").partition("\n")[0].strip()
