"""The `replay/` model, which serves recorded replies in order."""

import time
from pathlib import Path

import orjson

from fairtrial_formats.document import Json
from fairtrial_formats.errors import Code, Fault
from fairtrial_formats.plan import REPLAY_FILE, ModelPlan, Recording


class Replay:
    def __init__(self, plan: ModelPlan, folder: Path) -> None:
        self._plan = plan
        try:
            with (folder / REPLAY_FILE).open("rb") as lines:
                recordings = [Recording(**orjson.loads(line)) for line in lines if line.strip()]
        except OSError, ValueError, TypeError:
            raise Fault(Code.BAD_INPUT, f"The package of {plan.id} holds no recording.") from None
        self._replies = {(each.task, each.attempt): each.replies for each in recordings}

    def completion(self, task: str, attempt: int, position: int) -> dict[str, Json]:
        """The Chat Completions body for the call at `position`, from 0."""
        replies = self._replies.get((task, attempt), self._replies.get((task, None), ()))
        if position >= len(replies):
            raise Fault(
                Code.REPLAY_EXHAUSTED,
                f"{self._plan.id} has {len(replies)} replies for Task {task!r}, attempt {attempt}, "
                f"and the Harness asked for reply {position + 1}. Add it to the recording.",
            )
        message = {"role": "assistant", "content": None, **replies[position]}
        if calls := message.get("tool_calls"):
            message["tool_calls"] = [_whole(c, f"call_{position}_{n}") for n, c in enumerate(calls)]
        finish = "tool_calls" if calls else "stop"
        return {
            "id": f"chatcmpl-replay-{position}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": self._plan.name,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        }


def _whole(call: dict[str, Json], spare_id: str) -> dict[str, Json]:
    """A tool call with what a file that was written by hand may leave out."""
    function = dict(call.get("function", {}))
    if not isinstance(arguments := function.get("arguments", {}), str):
        function["arguments"] = orjson.dumps(arguments).decode()
    return {"type": "function", **call, "id": call.get("id") or spare_id, "function": function}
