"""A comparison, for people."""

from collections.abc import Iterator, Sequence

from fairtrial_analysis.changes import Change
from fairtrial_analysis.comparison import Comparison, Side
from fairtrial_cli.report import RANKING, ranking_row
from fairtrial_cli.terminal import one_line, print_table, say
from fairtrial_formats.prose import counted, dollars, number
from fairtrial_formats.values import dumps
from fairtrial_scores.pairing import Flip, Pairing

_SHOWN = 10
_VERDICTS = {
    "better": ("The candidate is better.", "green"),
    "worse": ("The candidate is worse.", "red"),
    "within_noise": ("The difference is within noise, which does not make them equal.", None),
    "undecided": ("Undecided: it depends on the Trials that have no score.", "yellow"),
}


def _range(ends: tuple[float, float]) -> str:
    return f"{ends[0]:+.3f} to {ends[1]:+.3f}"


def brief(value: object, width: int = 50) -> str:
    if isinstance(value, str) and value.startswith("sha256:"):
        return value[:19]
    return "none" if value is None else one_line(dumps(value).decode(), width)


def describe(change: Change) -> str:
    return f"{one_line(change.field)}: {brief(change.before)} → {brief(change.after)}"


def _figures(paired: Pairing) -> Iterator[str]:
    if paired.interval:
        groups = f" in {counted(paired.groups, 'group')}" if paired.groups < paired.tasks else ""
        yield (
            f"Difference {paired.difference:+.3f}, 95% interval {_range(paired.interval)}, "
            f"over {counted(paired.tasks, 'Task')}{groups}."
        )
        yield (
            f"These Tasks can detect a difference of about {paired.detectable:.2g} or more."
            if paired.detectable
            else "These Tasks are too few to detect a difference of any size."
        )
    if paired.bounds[0] < paired.bounds[1]:
        yield f"The Trials with no score could make the difference {_range(paired.bounds)}."


def _cost(baseline: Side, candidate: Side) -> Iterator[str]:
    old, new = baseline.result, candidate.result
    if old.cost_usd and new.cost_usd is not None and old.scored and new.scored:
        before, after = old.cost_usd / old.scored, new.cost_usd / new.scored
        ratio = f"{after / before:.2f}x"
        yield f"A scored Trial costs {dollars(after)} against {dollars(before)}: {ratio}."


def _cautions(found: Comparison) -> Iterator[str]:
    yield from map(describe, found.condition_changes)
    if changed := found.changed_tasks:
        yield f"{counted(len(changed), 'Task')} changed, such as {one_line(changed[0])!r}."
    for role, side in (("baseline", found.baseline), ("candidate", found.candidate)):
        if side.tasks_left_out:
            yield f"Left out: {counted(side.tasks_left_out, 'Task')} that only the {role} has."
        if side.result.app_errors:
            yield f"The {role} met {counted(side.result.app_errors, 'App error')}."
        if side.trust == "imported_unverified":
            yield f"The {role} was imported, and is not verified."


def _print_flips(heading: str, flips: Sequence[Flip]) -> None:
    if flips:
        say(f"\n{heading} on {counted(len(flips), 'Task')}:", bold=True)
        rows = [(flip.task, number(flip.baseline), number(flip.candidate)) for flip in flips]
        print_table(("Task", "Baseline", "Candidate"), rows, _SHOWN)


def _print_list(heading: str, lines: Sequence[str], colour: str | None = None) -> None:
    if lines:
        say(f"\n{heading}", bold=True, fg=colour)
        say("\n".join(f"  {line}" for line in lines), fg=colour)


def print_comparison(found: Comparison) -> None:
    sides = (("Baseline", found.baseline), ("Candidate", found.candidate))
    rows = [(role, side.job_id, *ranking_row(side.result)) for role, side in sides]
    print_table(("", "Job", *RANKING), rows)
    verdict, colour = _VERDICTS[found.paired.verdict]
    say(f"\n{verdict}", bold=True, fg=colour)
    for line in (*_figures(found.paired), *_cost(found.baseline, found.candidate)):
        say(line)
    _print_list("This is not like for like:", list(_cautions(found)), "yellow")
    _print_list("The Agents differ in:", list(map(describe, found.agent_changes)))
    flips = found.paired.flipped
    _print_flips("Worse", [flip for flip in flips if flip.candidate < flip.baseline])
    _print_flips("Better", [flip for flip in reversed(flips) if flip.candidate > flip.baseline])
