"""A model call as a span's attributes, under OpenTelemetry's conventions for generative AI."""

from contextlib import suppress

import orjson

from fairtrial_formats.document import Json
from fairtrial_formats.records import CallProtocol, Usage
from fairtrial_protocols.form import Body, present
from fairtrial_protocols.usage import cache_writes


def asked(protocol: CallProtocol, model: str) -> tuple[str, dict[str, str]]:
    """The span's name, and what is known as it starts."""
    operation = "embeddings" if protocol == "embeddings" else "chat"
    attributes = {"gen_ai.operation.name": operation, "gen_ai.request.model": model}
    return f"{operation} {model}", attributes


def answered(provider: str | None, response: Json, usage: Usage | None) -> Body:
    reply = response if isinstance(response, dict) else {}
    return present(
        **{
            "gen_ai.provider.name": provider,
            "gen_ai.response.id": reply.get("id"),
            "gen_ai.response.model": reply.get("model"),
            "gen_ai.usage.input_tokens": usage and usage.input_tokens,
            "gen_ai.usage.output_tokens": usage and usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage and usage.cache_read_tokens,
            "gen_ai.usage.cache_creation.input_tokens": usage and cache_writes(usage),
        }
    )


def said(messages: list[Body], tools: list[Body]) -> dict[str, Json]:
    """The text, as JSON values, from Chat Completions messages of which the last is the reply."""
    *sent, reply = ({"role": each.get("role"), "parts": _parts(each)} for each in messages)
    reason = "tool_call" if messages[-1].get("tool_calls") else "stop"
    definitions = [{"type": "function", **tool.get("function", tool)} for tool in tools]
    return {
        "gen_ai.input.messages": sent,
        "gen_ai.output.messages": [reply | {"finish_reason": reason}],
        "gen_ai.tool.definitions": definitions,
    }


def _parts(message: Body) -> list[Body]:
    content = message.get("content") or []
    if name := message.get("tool_call_id"):
        return [{"type": "tool_call_response", "id": name, "response": content}]
    parts = [
        {"type": "text", "content": part["text"]} if "text" in part else {"type": part["type"]}
        for part in ([{"text": content}] if isinstance(content, str) else content)
    ]
    return parts + [_tool_call(call) for call in message.get("tool_calls") or ()]


def _tool_call(call: Body) -> Body:
    function = call.get("function") or {}
    arguments = function.get("arguments", "")
    with suppress(ValueError):
        arguments = orjson.loads(arguments)
    name = function.get("name")
    return {"type": "tool_call", "id": call.get("id"), "name": name, "arguments": arguments}
