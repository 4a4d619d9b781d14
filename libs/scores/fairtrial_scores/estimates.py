"""The formulas behind a report. docs/scores.md writes them out."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import comb, fsum, sqrt

_Z = 1.959963984540054
_Z_POWER = 0.8416212335729143
_EVERY_K_UP_TO = 16

Groups = Collection[Sequence[float]]
"""A value for each Task. Tasks are independent only between groups."""


def mean(values: Collection[float]) -> float:
    return fsum(values) / len(values)


def _moments(groups: Groups, imagined: Mapping[int, float]) -> tuple[float, float, float]:
    """How many groups the sample is worth, its mean, and the sum of squares about that mean.

    `imagined` gives values that join the sample, with the number of groups that each counts for.
    """
    tasks = sum(len(group) for group in groups)
    typical_size = sum(len(group) ** 2 for group in groups) / tasks
    count = tasks / typical_size + fsum(imagined.values())
    added = fsum(value * weight for value, weight in imagined.items())
    centre = (fsum(map(fsum, groups)) / typical_size + added) / count
    squares = fsum(((fsum(group) - centre * len(group)) / typical_size) ** 2 for group in groups)
    squares += fsum(weight * (value - centre) ** 2 for value, weight in imagined.items())
    return count, centre, squares


def interval(groups: Groups) -> tuple[float, float]:
    """A 95% interval for the mean of Task scores.

    This is Agresti and Coull's interval, carried over to fractional scores and unequal groups.
    About two imagined groups that fail and two that pass join the real ones, so that a small
    sample that happens to agree with itself does not look certain.
    """
    count, centre, squares = _moments(groups, {0: _Z**2 / 2, 1: _Z**2 / 2})
    margin = _Z * sqrt(squares / (count * (count - 1)))
    return max(0.0, centre - margin), min(1.0, centre + margin)


def _student(freedom: float) -> float:
    """The 97.5th percentile of Student's t, by its Cornish-Fisher series."""
    return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)


def _paired_margin(count: float, squares: float) -> float:
    return _student(count - 1) * sqrt(squares / (count * (count - 1)))


def paired_interval(differences: Groups) -> tuple[float, float]:
    """A 95% interval for the mean of the differences between two Agents, Task by Task.

    This is Bonett and Price's interval, carried over in the same way: one imagined group that
    only the first Agent passes, and one that only the second does, join the real ones.
    """
    count, centre, squares = _moments(differences, {-1: 1, 1: 1})
    margin = _paired_margin(count, squares)
    return max(-1.0, centre - margin), min(1.0, centre + margin)


def detectable_difference(differences: Groups) -> float | None:
    """The smallest true difference that `paired_interval` would tell from 0 four times in five.

    None if the Tasks are so few that no difference would do.
    """
    count, _, seen = _moments(differences, {})
    all_or_nothing = all(value in (-1, 0, 1) for group in differences for value in group)
    for size in (step / 1000 for step in range(1, 1001)):
        # Where Tasks can only flip, a difference brings noise of its own.
        squares = max(seen, count * size * (1 - size) * all_or_nothing)
        low_draw = size - _Z_POWER * sqrt(squares) / count
        centre = count * low_draw / (count + 2)
        about_centre = squares + count * (low_draw - centre) ** 2 + 2 * (1 + centre**2)
        if centre > _paired_margin(count + 2, about_centre):
            return size
    return None


def in_groups(values: Iterable[tuple[str | None, float]]) -> Groups:
    """From each Task's group and value. A Task with no group is a group of its own."""
    groups: defaultdict[str | int, list[float]] = defaultdict(list)
    for index, (group, value) in enumerate(values):
        groups[index if group is None else group].append(value)
    return groups.values()


def passed(score: float, bar: float = 1) -> bool:
    # A mean of floats can land a hair under a bar that it meets exactly.
    return score >= bar - 1e-9


def pass_at_k(attempts: int, passes: int, k: int) -> float:
    """The chance that any of k attempts, drawn without replacement, is a pass."""
    draws = comb(attempts, k)
    return (draws - comb(attempts - passes, k)) / draws


def pass_hat_k(attempts: int, passes: int, k: int) -> float:
    """The chance that all of k attempts, drawn without replacement, are passes."""
    return comb(passes, k) / comb(attempts, k)


def reported_ks(attempts: int) -> list[int]:
    """Every k up to 16, then the powers of two and of ten, and `attempts` itself."""
    powers = (base**power for base in (2, 10) for power in range(attempts.bit_length()))
    return sorted({k for k in (*range(1, _EVERY_K_UP_TO + 1), *powers, attempts) if k <= attempts})
