"""Step an App, or call a Verifier, in a unit test: in this process, with no sandbox or model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from fairtrial._driver import AppType, BadArguments, Driver, as_error, as_outcome
from fairtrial._grading import run_check, run_reward
from fairtrial._interpreter import Interpreter
from fairtrial._ordered import in_order
from fairtrial.app import ActionError, App, State, TaskView
from fairtrial.model import Message, Model
from fairtrial.verifier import AppRecord, Episode, QueryError, Step, Task, Verdict
from fairtrial_formats.plan import SOLE_SEAT
from fairtrial_formats.values import dumps, loads

__all__ = ["Play", "check", "episode", "rewards"]

_State = TypeVar("_State", bound=State)


def _saying(replies: Sequence[str]) -> Model:
    left = list(replies)

    def respond(_: object) -> Message:
        if not left:
            raise LookupError(f"`model` lists {len(replies)} replies, and one more was asked for")
        return {"role": "assistant", "content": left.pop(0)}

    return Model(respond)


class _InThisProcess:
    def __init__(self, seconds: float) -> None:
        self._interpreter = Interpreter()

    def exchange(self, request: bytes) -> bytes:
        return self._interpreter.answer(request)

    def close(self) -> None:
        pass


class Play(Generic[_State]):
    """An App that has been reset, and takes actions as it would from an Agent."""

    def __init__(
        self,
        app: type[App[_State]],
        state: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        task: str = "test",
        info: Mapping[str, Any] | None = None,
        attempt: int = 1,
        seed: int = 0,
        secrets: Mapping[str, str] | None = None,
        seats: Sequence[str] = (SOLE_SEAT,),
        model: Sequence[str] = (),
    ) -> None:
        self.name = name or app.__name__.lower()
        """What Verifiers call the App."""
        self._driver = Driver(
            AppType.of(app),
            state=loads(dumps(state or {})),
            task=TaskView(task, info or {}, attempt),
            seed=seed,
            secrets=secrets or {},
            execution_id="test",
            seats=tuple(seats),
            model=_saying(model),
        )
        self.observation = self._driver.reset()
        """The first Observation."""
        self.initial = self.snapshot()
        self.steps: list[Step] = []

    @property
    def app(self) -> App[_State]:
        return cast(App[_State], self._driver.app)

    @property
    def state(self) -> _State:
        return self.app.state

    @property
    def done(self) -> bool:
        return self._driver.terminated()

    def snapshot(self) -> Any:
        return loads(dumps(self._driver.snapshot()))

    def observe(self, seat: str) -> str:
        return self._driver.observe(seat)

    def act(
        self, action: str, arguments: Mapping[str, Any] | None = None, *, seat: str | None = None
    ) -> Step:
        """Take one step. An exception other than `ActionError` is a bug, and is raised here."""
        found = self._driver.kind.actions.get(action)
        if found is None or found.options.hidden:
            raise KeyError(f"{self.name} offers no action {action!r}")
        seat = seat or self._driver.turn() or self.app.seats[0]
        before, sent, error = self.snapshot(), dumps(arguments or {}), None
        try:
            text, _ = as_outcome(self._driver.perform(action, sent, seat))
        except ActionError as refusal:
            text = as_error(refusal)
            error = "invalid" if isinstance(refusal, BadArguments) else "refused"
        step = Step(self.name, action, loads(sent), text, error, seat, before, self.snapshot())
        self.steps.append(step)
        return step

    def query(self, action: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Ask what a Verifier could ask."""
        found = self._driver.kind.actions.get(action)
        if found is None or not (found.options.read_only or found.options.hidden):
            raise QueryError(f"{self.name} has no read-only or hidden action {action!r}")
        try:
            result = self._driver.perform(action, dumps(arguments or {}), None)
            return loads(dumps(in_order(result)))
        except ActionError as error:
            raise QueryError(str(error)) from None


@dataclass(frozen=True)
class _Source:
    play: Play[Any]
    reference: Play[Any] | None

    def initial(self) -> Any:
        return self.play.initial

    def final(self) -> Any:
        return self.play.snapshot()

    def reference_final(self) -> Any:
        if self.reference is None:
            raise QueryError(f"pass a Play of {self.play.name} in `reference`")
        return self.reference.snapshot()

    def query(self, action: str, arguments: Mapping[str, Any]) -> Any:
        return self.play.query(action, arguments)

    def run(self, **request: Any) -> Any:
        raise QueryError(f"{self.play.name} is no workspace")


def episode(
    *plays: Play[Any],
    expected: Any = None,
    answer: str | None = None,
    reference: Sequence[Play[Any]] = (),
    instructions: str = "",
    messages: Sequence[Mapping[str, Any]] = (),
    artifacts: Mapping[str, bytes] | None = None,
    secrets: Mapping[str, str] | None = None,
    stop_reason: str | None = None,
    model: Sequence[str] = (),
) -> Episode:
    """The episode that these Apps have been through. Its steps are listed App by App."""
    solved = {play.name: play for play in reference}
    task = plays[0].app.task if plays else TaskView("test", {}, 1)
    ended = any(play.done for play in plays)
    return Episode(
        task=Task(task.id, instructions, task.info, expected=expected, attempt=task.attempt),
        apps={play.name: AppRecord(_Source(play, solved.get(play.name))) for play in plays},
        steps=[step for play in plays for step in play.steps],
        stop_reason=stop_reason or ("environment_terminated" if ended else "agent_finished"),
        answer=answer,
        answers={} if answer is None else {SOLE_SEAT: answer},
        artifacts=artifacts or {},
        secrets=secrets or {},
        _conversation=lambda: {"messages": list(messages), "usage": None},
        model=_saying(model),
        _open_line=_InThisProcess,
    )


def check(verifier: Callable[[Episode], Any], episode: Episode) -> Verdict:
    """Call a `check`. What a Job would refuse as a score raises `ValueError`."""
    return run_check(verifier, episode)


def rewards(reward: Callable[[Step], Any], episode: Episode) -> list[float | None]:
    """Call a `reward` on each step that reached an App."""
    return [run_reward(reward, step) for step in episode.steps]
