"""Chat Completions requests, to and from the common form."""

from collections.abc import Iterator, Sequence

from fairtrial_formats.document import Json
from fairtrial_protocols.chat.replies import read_assistant, write_assistant
from fairtrial_protocols.form import (
    NO_ARGUMENTS,
    Body,
    Content,
    File,
    Image,
    Losses,
    Message,
    Part,
    Prompt,
    Schema,
    Text,
    Thought,
    Tool,
    ToolResult,
    joined,
    present,
    text_of,
)

_CARRIED = {
    *("model", "messages", "stream", "stream_options", "n", "tools", "tool_choice"),
    *("parallel_tool_calls", "response_format", "reasoning_effort", "max_tokens"),
    *("max_completion_tokens", "temperature", "top_p", "stop"),
}
_VITAL = {"audio", "functions", "function_call", "web_search_options", "logprobs"}
_TEXTS = ("text", "refusal")


def read_request(body: Body, losses: Losses) -> Prompt:
    losses.leftovers(body, _CARRIED, _VITAL)
    if body.get("n") not in (None, 1):
        losses.vital.add("n")
    choice, stop = body.get("tool_choice"), body.get("stop") or ()
    if isinstance(choice, dict) and choice["type"] != "function":
        losses.vital.add(f"tool_choice {choice['type']}")
        choice = None
    wanted = body.get("response_format") or {"type": "text"}
    return Prompt(
        messages=joined(_read_message(message, losses) for message in body["messages"]),
        tools=tuple(_read_tools(body.get("tools") or (), losses)),
        tool_choice="required" if isinstance(choice, dict) else choice,
        required_tool=choice["function"]["name"] if isinstance(choice, dict) else None,
        parallel_tools=body.get("parallel_tool_calls"),
        output=read_schema(wanted["type"], wanted.get("json_schema", {})),
        effort=body.get("reasoning_effort"),
        max_output=body.get("max_completion_tokens") or body.get("max_tokens"),
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        stop=(stop,) if isinstance(stop, str) else tuple(stop),
    )


def _read_message(message: Body, losses: Losses) -> Message:
    role = message["role"]
    if role == "assistant":
        parts = read_assistant(message)
        return Message(role, tuple(Thought(p.text) if isinstance(p, Thought) else p for p in parts))
    content = tuple(_read_content(message.get("content") or "", losses))
    if role == "tool":
        return Message("user", (ToolResult(message["tool_call_id"], content),))
    if role not in ("user", "system", "developer"):
        losses.vital.add(f"the role {role}")
    if message.get("name"):
        losses.dropped.add("messages.name")
    return Message("system" if role in ("system", "developer") else "user", content)


def _read_content(content: Json, losses: Losses) -> Iterator[Content]:
    parts: Json = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for part in parts:
        kind = part["type"]
        if kind in _TEXTS:
            yield Text(part[kind])
        elif kind == "image_url":
            if part[kind].get("detail") not in (None, "auto"):
                losses.dropped.add("image detail")
            yield Image(part[kind]["url"])
        elif kind == "file" and "file_data" in part[kind]:
            yield File(part[kind]["file_data"], part[kind].get("filename"))
        else:
            losses.vital.add(f"{kind} content")


def _read_tools(tools: Sequence[Body], losses: Losses) -> Iterator[Tool]:
    for tool in tools:
        if tool["type"] == "function":
            yield read_function(tool["function"], tool["function"]["name"])
        else:
            losses.vital.add(f"the tool {tool['type']}")


def read_function(function: Body, name: str) -> Tool:
    schema = function.get("parameters") or NO_ARGUMENTS
    return Tool(name, function.get("description"), schema, bool(function.get("strict")))


def read_schema(kind: str, fields: Body) -> Schema | None:
    if kind == "json_schema":
        return Schema(fields["schema"], fields.get("name", "output"), bool(fields.get("strict")))
    return Schema() if kind == "json_object" else None


def write_request(prompt: Prompt, losses: Losses) -> Body:
    body = present(
        messages=[each for message in prompt.messages for each in _write_message(message, losses)],
        response_format=prompt.output and _write_format(prompt.output),
        reasoning_effort=prompt.effort,
        max_tokens=prompt.max_output,
        temperature=prompt.temperature,
        top_p=prompt.top_p,
        stop=list(prompt.stop) or None,
    )
    if not prompt.tools:
        return body
    required = prompt.required_tool and {
        "type": "function",
        "function": {"name": prompt.required_tool},
    }
    return body | present(
        tools=[{"type": "function", "function": _write_function(tool)} for tool in prompt.tools],
        tool_choice=required or prompt.tool_choice,
        parallel_tool_calls=prompt.parallel_tools,
    )


def _write_function(tool: Tool) -> Body:
    return present(
        name=tool.name,
        description=tool.description,
        parameters=tool.schema,
        strict=tool.strict or None,
    )


def _write_format(output: Schema) -> Body:
    if output.schema is None:
        return {"type": "json_object"}
    fields = {"name": output.name, "schema": output.schema, "strict": output.strict}
    return {"type": "json_schema", "json_schema": fields}


def _write_message(message: Message, losses: Losses) -> Iterator[Body]:
    if message.role == "assistant":
        yield write_assistant(message.parts)
        return
    rest: list[Part] = []
    for part in message.parts:
        if not isinstance(part, ToolResult):
            rest.append(part)
            continue
        yield {"role": "tool", "tool_call_id": part.call_id, "content": text_of(part.content)}
        if part.failed:
            losses.dropped.add("is_error")
        # A tool message holds only text, so its images follow the results, as the user's.
        rest += [each for each in part.content if not isinstance(each, Text)]
    if rest:
        yield {"role": message.role, "content": _write_content(rest, losses)}


def _write_content(parts: Sequence[Part], losses: Losses) -> Json:
    if all(isinstance(part, Text) for part in parts):
        return text_of(parts)
    content: list[Body] = []
    for part in parts:
        if isinstance(part, Text):
            content.append({"type": "text", "text": part.text})
        elif isinstance(part, Image):
            content.append({"type": "image_url", "image_url": {"url": part.url}})
        elif isinstance(part, File) and part.url.startswith("data:"):
            file = {"file_data": part.url, "filename": part.name or "document.pdf"}
            content.append({"type": "file", "file": file})
        else:
            losses.vital.add("a file given by its URL")
    return content
