"""Token counts. OpenAI counts cached tokens inside the input, and Anthropic beside it."""

from operator import add

from fairtrial_formats.document import Json
from fairtrial_formats.records import Usage


def _count(source: Json, *path: str) -> int | None:
    for key in path:
        if type(source) is not dict or key not in source:
            return None
        source = source[key]
    return source if type(source) is int and source >= 0 else None


def _inclusive(usage: Json, input_key: str, output_key: str) -> Usage | None:
    total, output = _count(usage, input_key), _count(usage, output_key)
    if total is None or output is None:
        return None
    details = usage.get(f"{input_key}_details")
    read = min(_count(details, "cached_tokens") or 0, total)
    written = min(_count(details, "cache_write_tokens") or 0, total - read)
    reasoning = _count(usage, f"{output_key}_details", "reasoning_tokens")
    # Gemini and xAI bill reasoning as output, and count it only in the total.
    unlisted = max((_count(usage, "total_tokens") or 0) - total - output, 0)
    return Usage(
        input_tokens=total,
        uncached_input_tokens=total - read - written,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=output + unlisted,
        reasoning_tokens=reasoning,
    )


def read_chat(usage: Json) -> Usage | None:
    return _inclusive(usage, "prompt_tokens", "completion_tokens")


def read_responses(usage: Json) -> Usage | None:
    return _inclusive(usage, "input_tokens", "output_tokens")


def read_embeddings(usage: Json) -> Usage | None:
    if (total := _count(usage, "prompt_tokens")) is None:
        return None
    return Usage(input_tokens=total, uncached_input_tokens=total, output_tokens=0)


def _cached(usage: Json) -> tuple[int, int, int]:
    written = _count(usage, "cache_creation_input_tokens") or 0
    for_an_hour = min(_count(usage, "cache_creation", "ephemeral_1h_input_tokens") or 0, written)
    return _count(usage, "cache_read_input_tokens") or 0, written, for_an_hour


def read_messages(usage: Json) -> Usage | None:
    uncached, output = _count(usage, "input_tokens"), _count(usage, "output_tokens")
    if uncached is None or output is None:
        return None
    read, written, for_an_hour = _cached(usage)
    iterations = usage.get("iterations")
    for each in iterations if isinstance(iterations, list) else ():
        # A compaction is billed, and is left out of the counts at the top.
        if isinstance(each, dict) and each.get("type") == "compaction":
            uncached += _count(each, "input_tokens") or 0
            output += _count(each, "output_tokens") or 0
            read, written, for_an_hour = map(
                add, (read, written, for_an_hour), _cached(each), strict=True
            )
    return Usage(
        input_tokens=uncached + read + written,
        uncached_input_tokens=uncached,
        cache_read_tokens=read,
        cache_write_tokens=written - for_an_hour,
        cache_write_1h_tokens=for_an_hour,
        output_tokens=output,
        reasoning_tokens=_count(usage, "output_tokens_details", "thinking_tokens"),
    )


def has_audio(usage: Json) -> bool:
    heard = _count(usage, "prompt_tokens_details", "audio_tokens")
    return bool(heard or _count(usage, "completion_tokens_details", "audio_tokens"))


def web_searches(reply: dict[str, Json]) -> int:
    """The searches that the provider ran, which it bills apart from tokens."""
    counted = _count(reply, "usage", "server_tool_use", "web_search_requests")
    return counted or _count(reply, "tool_usage", "web_search", "num_requests") or 0


def cache_writes(usage: Usage) -> int:
    return usage.cache_write_tokens + usage.cache_write_1h_tokens


def write_inclusive(usage: Usage | None, input_key: str, output_key: str) -> Json:
    if usage is None:
        return None
    return {
        input_key: usage.input_tokens,
        f"{input_key}_details": {
            "cached_tokens": usage.cache_read_tokens,
            "cache_write_tokens": cache_writes(usage),
        },
        output_key: usage.output_tokens,
        f"{output_key}_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }


def write_messages(usage: Usage | None) -> Json:
    """Messages has no way to say that usage is unknown. The record does."""
    if usage is None:
        return {"input_tokens": 0, "output_tokens": 0}
    return {
        "input_tokens": usage.uncached_input_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": cache_writes(usage),
        "output_tokens": usage.output_tokens,
    }
