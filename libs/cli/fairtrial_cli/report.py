"""A Job's result, for people."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil
from textwrap import indent

from fairtrial_analysis.causes import FailureGroup
from fairtrial_cli.terminal import print_table, say
from fairtrial_formats.prose import counted, dollars, number
from fairtrial_formats.results import AgentResult, JobResult, JobSummary, TrialResult

RANKING = ("Agent", "Score", "95% interval", "Scored", "Tokens in/out", "Cost")
UNVERIFIED = "It was imported, and is not verified: this is only what its files claim.\n"
_KS_SHOWN = 8
_CAUSES_SHOWN = 15


def ranking_row(agent: AgentResult) -> tuple[str, ...]:
    return (
        f"{agent.agent} (replayed)" if agent.replayed else agent.agent,
        number(agent.score),
        " to ".join(map(number, agent.interval)) if agent.interval else "-",
        f"{agent.scored:,}/{agent.planned:,}",
        f"{agent.usage.input_tokens:,}/{agent.usage.output_tokens:,}" if agent.usage else "-",
        dollars(agent.cost_usd),
    )


def _shown_ks(ks: Sequence[str]) -> Sequence[str]:
    """Of many: powers of two, thinned out until they fit a terminal, and the last."""
    if len(ks) <= _KS_SHOWN:
        return ks
    powers = [k for k in ks[:-1] if int(k).bit_count() == 1]
    return [*powers[:: ceil(len(powers) / (_KS_SHOWN - 1))], ks[-1]]


def _print_attempts(agents: Sequence[AgentResult]) -> None:
    ks = _shown_ks(list(agents[0].pass_at_k))
    if len(ks) < 2:
        return
    rows = [
        (agent.agent, label, *(number(values[k]) for k in ks))
        for agent in agents
        for label, values in (("pass@k", agent.pass_at_k), ("pass^k", agent.pass_hat_k))
    ]
    say()
    print_table(("Agent", "", *(f"k={k}" for k in ks)), rows)


def _print_subscores(agents: Sequence[AgentResult]) -> None:
    names = list(dict.fromkeys(name for agent in agents for name in agent.scores))
    if len(names) > 1:
        say()
        rows = [(name, *(number(agent.scores.get(name)) for agent in agents)) for name in names]
        print_table(("Verifier", *(agent.agent for agent in agents)), rows)


def _print_coverage(agent: AgentResult) -> None:
    stops = ", ".join(f"{count:,} {reason}" for reason, count in agent.stop_reasons.items())
    if stops:
        say(f"{agent.agent} stopped by: {stops}.")
    if unscored := agent.planned - agent.scored:
        low, high = map(number, agent.bounds)
        say(
            f"{agent.agent} has {counted(unscored, 'Trial')} with no score. Had all of those "
            f"failed, its score would be {low}; had all passed, {high}.",
            fg="yellow",
        )


def _faults(result: JobResult) -> Iterator[tuple[str, str]]:
    """Each kind of thing that went wrong, once: a heading, and its first case."""
    if result.error:
        yield f"The Job stopped early ({result.error.code}):", result.error.message
    failed = [(t.trial_id, t.error) for t in result.trials if t.error and t.status == "failed"]
    for code, count in Counter(error.code for _, error in failed).most_common():
        trial, error = next(pair for pair in failed if pair[1].code == code)
        if not (result.error and result.error.code == code):
            yield (
                f"{counted(count, 'Trial')} failed with {code}. The first, {trial}:",
                error.message,
            )
    if result.first_app_error:
        errors = counted(sum(agent.app_errors for agent in result.agents), "action")
        heading = f"{errors} raised an exception, so the scores may be the App's fault. The first:"
        yield heading, result.first_app_error
    if result.first_harness_error:
        yield "A Harness failed, and was graded as it stood:", result.first_harness_error


def print_faults(result: JobResult, *, err: bool = False) -> None:
    for heading, text in _faults(result):
        say(f"\n{heading}", err=err, fg="red")
        say(indent(text, "  "), err=err)


def print_report(result: JobResult) -> None:
    took = "" if result.seconds is None else f" in {result.seconds:.1f} s"
    say(f"Job {result.job_id} on {result.benchmark}: {result.status}{took}\n", bold=True)
    if result.trust == "imported_unverified":
        say(UNVERIFIED, fg="yellow")
    if not result.agents:
        say("These are another tool's traces, which are never graded or ranked.")
        return
    print_table(RANKING, map(ranking_row, result.agents))
    _print_attempts(result.agents)
    _print_subscores(result.agents)
    say()
    for agent in result.agents:
        _print_coverage(agent)
    if again := sum(trial.executions - 1 for trial in result.trials if trial.executions):
        say(f"{counted(again, 'execution')} had no score, and gave way to a later one.")
    if overhead := sum(trial.overhead_usd or 0 for trial in result.trials):
        say(
            f"Judges, simulated users, opponents and lost executions cost {dollars(overhead)} more."
        )
    if regrade := max((trial.regrade for trial in result.trials), default=0):
        say(f"The scores are those of regrade {regrade}.")
    if result.shared_grading:
        say(
            f"Shared grading in {counted(result.shared_grading, 'Trial')}: the tests ran in the "
            "Agent's own container, where it could tamper with them (app_isolation: none).",
            fg="yellow",
        )
    elif any(trial.app_isolation == "none" for trial in result.trials):
        say("The Apps ran with no isolation.", fg="yellow")
    print_live_apps(result)
    print_faults(result)


def print_live_apps(result: JobSummary) -> None:
    for app in result.live_apps:
        say(
            f"App {app} is a live remote system that cannot be reset, "
            "so a Trial may have met what another left.",
            fg="yellow",
        )


def print_failures(groups: Sequence[FailureGroup]) -> None:
    if not groups:
        return
    say("\nFailures by cause", bold=True)
    rows = [(f"{g.trials:,}", f"{g.tasks:,}", g.agent, g.cause, g.example) for g in groups]
    print_table(("Trials", "Tasks", "Agent", "Cause", "Example"), rows, _CAUSES_SHOWN)


def outcome(trial: TrialResult) -> str:
    if trial.status == "awaiting_review":
        return trial.status
    return str(trial.error.code if trial.error else trial.stop_reason or trial.status)


def print_trials(trials: Sequence[TrialResult]) -> None:
    rows = [
        (t.trial_id, t.agent, t.task, t.attempt, number(t.score), outcome(t), t.turns)
        for t in trials
    ]
    print_table(("Trial", "Agent", "Task", "Attempt", "Score", "Outcome", "Turns"), rows)
