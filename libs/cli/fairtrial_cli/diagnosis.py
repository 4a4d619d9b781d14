"""A diagnosis, for people."""

from collections.abc import Callable, Sequence
from typing import Any

from fairtrial_analysis.diagnosis import Diagnosis
from fairtrial_analysis.patterns import Pattern
from fairtrial_cli.comparison import brief, describe
from fairtrial_cli.episode import Printer, title
from fairtrial_cli.terminal import one_line, say
from fairtrial_formats.prose import counted, number
from fairtrial_formats.trajectory import ToolUse

_AT_EACH_END = 10
_PATTERNS_SHOWN = 5


def _ends[Item](items: Sequence[Item], line: Callable[[Item], str]) -> list[str]:
    if (hidden := len(items) - 2 * _AT_EACH_END) <= 1:
        return list(map(line, items))
    gap = f"… {hidden:,} more, which --json lists …"
    return [*map(line, items[:_AT_EACH_END]), gap, *map(line, items[-_AT_EACH_END:])]


def _action(action: ToolUse) -> str:
    error = f"[{action.error}] " if action.error else ""
    called = f"{one_line(action.tool, 40)} {brief(action.arguments)}"
    return f"{action.id}. {called} → {error}{one_line(action.result or '', 60)}"


def _pattern(pattern: Pattern) -> str:
    tools = one_line(", ".join(pattern.tools))
    where = f"{pattern.times:,} times, in actions {pattern.first:,} to {pattern.last:,}"
    if pattern.kind == "loop":
        return f"Loop: {tools} with the same arguments and results, {where}."
    return f"Repeated error: {tools} failed {where}: {one_line(pattern.error or '')}"


def print_diagnosis(found: Diagnosis) -> None:
    result, printer = found.result, Printer(full=False)

    def lines(texts: Sequence[str], **style: Any) -> None:
        for text in texts:
            printer.text(text, **style)

    say(title(result))
    say(f"Score {number(result.score)}" + (f": {found.cause}" if found.cause else ""), bold=True)

    say("\n1. Did the execution break?", bold=True)
    for problem in found.breakage:
        Printer(full=True).text(problem, fg="red")
    lines([] if found.breakage else ["No."])

    say("\n2. Were the Task and the revisions the intended ones?", bold=True)
    lines([found.instructions])
    lines([f"{each.kind} {each.name}: {brief(each.digest)}" for each in found.inputs], dim=True)
    if found.not_compared:
        lines([f"They could not be compared with the project. {found.not_compared}"], fg="yellow")
    elif found.changed_since:
        lines(
            ["The project has changed since:", *_ends(found.changed_since, describe)], fg="yellow"
        )
    else:
        lines(["They are what the project holds now."])

    say("\n3. What did the Agent see and do?", bold=True)
    lines([found.first_observation and f"First Observation: {found.first_observation}"])
    lines(_ends(found.actions, _action) or ["It took no action."])
    lines([_pattern(pattern) for pattern in found.patterns[:_PATTERNS_SHOWN]], fg="yellow")

    say("\n4. Why did it stop?", bold=True)
    lines([f"{found.stop} {counted(result.turns, 'turn')}, {counted(result.actions, 'action')}."])

    say("\n5. What changed, and how was it graded?", bold=True)
    lines(_ends(found.state_changes, describe) or ["No State changed."])
    lines([] if found.answer is None else [f"Answer: {found.answer}"])
    lines([] if found.expected is None else [f"Expected: {brief(found.expected, 300)}"])
    for grade in found.grades:
        printer.grade(grade)
