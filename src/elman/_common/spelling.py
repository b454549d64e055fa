"""Spelling an option as its caller did.

Messages name options as Python does, in backquotes: `by=`, or `missing="interpolate"`. The command
sets `FLAGS`, and they then read --by and --missing interpolate.
"""

import re
import shlex
from collections.abc import Mapping
from contextvars import ContextVar

FLAGS: ContextVar[Mapping[str, str] | None] = ContextVar("flags", default=None)  # by keyword


def spelled(message: str) -> str:
    flags = FLAGS.get() or {}

    def as_flag(match: re.Match[str]) -> str:
        keyword, value = match.groups()
        if keyword not in flags:
            return match[0]
        value = re.sub(r'\{"(.*)": (.*)\}', r"\1=\2", value).strip('"')  # a dict is AXIS=N
        if value == "False":
            return flags[keyword].replace("--", "--no-")
        if value in ("", "True"):
            return flags[keyword]
        return f"{flags[keyword]} {shlex.quote(value)}"

    return re.sub(r"`(\w+)=([^`\n]*)`", as_flag, message)
