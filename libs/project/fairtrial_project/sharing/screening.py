"""Keeps keys on this machine: refuses a file that is one, or holds one, before any is sent."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from fairtrial_formats.errors import InputError
from fairtrial_project.location import PROJECT_FILE
from fairtrial_project.packages import IGNORE_FILE
from fairtrial_project.problems import first_of
from fairtrial_project.project import Project

_ENV_FILE = re.compile(r"\.envrc|\.env([._-](?!(example|sample|template|dist)$).*)?", re.I)
_KEY_FILE = re.compile(
    r".+\.(env|p12|pfx|jks|keystore|ppk|kdbx)|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
    r"|[._]netrc|\.(pgpass|pypirc|git-credentials)|(root|vault)\.key",
    re.I,
)
# Each starts with fixed text, which `re` finds many times faster than one pattern for them all.
_SHAPES = {
    rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]{1,20}: [^\n\\]{1,80}){1,40}?[\w+/]{40}": (
        "a private key"
    ),
    rb"sk-(?:ant-[a-z]+\d\d-[\w-]{80}|[\w-]{20,120}T3BlbkFJ[\w-]{20}|or-v1-[0-9a-f]{64})": (
        "a model provider's key"
    ),
    rb"AKIA(?<!\wAKIA)[A-Z2-7]{16}(?<!EXAMPLE)(?![\w+/])": "an AWS access key",
    rb"gh[pousr]_[A-Za-z0-9]{36}\b": "a GitHub token",
    rb"github_pat_\w{82}": "a GitHub token",
    rb"hf_(?<!\whf_)[A-Za-z]{34}\b": "a Hugging Face token",
    rb"xox[abpr]-\d{8,14}-[\w-]{20}": "a Slack token",
    rb"k_live_(?<=[rs]k_live_)[A-Za-z0-9]{24}": "a Stripe key",
    rb"AIzaSy[\w-]{33}(?![\w+/-])": "a Google API key",
    rb"ft-(?<![\w-]ft-)(?=[\w-]{0,42}[A-Z])[\w-]{43}(?![\w-])": "a key to a cluster",
}
_CHUNK_BYTES, _OVERLAP_BYTES = 8 << 20, 64 << 10
_MIN_KNOWN_LENGTH = 12
"""Anything shorter may be a placeholder, or an ordinary word."""


def is_env_file(name: str) -> bool:
    return bool(_ENV_FILE.fullmatch(name))


def _held(path: Path, shapes: Mapping[re.Pattern[bytes], str]) -> str | None:
    lines, tail = 1, b""
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(_CHUNK_BYTES):
            # With no NULs, UTF-16 text reads as ASCII does.
            text = tail + chunk.replace(b"\0", b"")
            for shape, what in shapes.items():
                if found := shape.search(text):
                    line = lines + text.count(b"\n", 0, found.start())
                    return f":{line} holds {what}"
            tail = text[-_OVERLAP_BYTES:]
            lines += text.count(b"\n", 0, len(text) - len(tail))
    return None


def refuse_keys(
    project: Project, files: Iterable[tuple[str, Path]], known: Mapping[str, str]
) -> None:
    """`files` are whole paths, with the real file of each. `known` names some secret values."""
    shapes = {re.compile(shape): what for shape, what in _SHAPES.items()} | {
        re.compile(re.escape(value.encode(errors="replace"))): f"the value of {name}"
        for value, name in known.items()
        if len(value) >= _MIN_KNOWN_LENGTH
    }
    found = []
    for path, real in dict(files).items():
        name = path.rpartition("/")[2]
        if is_env_file(name):
            fault: str | None = " is a file of environment variables"
        elif real.is_dir() or _is_waived(project, path):
            continue
        else:
            fault = " is named as keys are" if _KEY_FILE.fullmatch(name) else _held(real, shapes)
        if fault:
            found.append(f"{project.repository.show(Path(path))}{fault}.")
    if found:
        advice = (
            f"Nothing was sent. Move such a file away, or list it in {IGNORE_FILE}, and store its "
            "values with `fairtrial secret set NAME --remote`. A test's key that guards nothing "
            f"may be listed under `not_secret` in {PROJECT_FILE}."
        )
        raise InputError("\n".join([*first_of(sorted(found)), advice]))


def _is_waived(project: Project, path: str) -> bool:
    return any(fnmatchcase(project.repository.show(Path(path)), p) for p in project.not_secret)
