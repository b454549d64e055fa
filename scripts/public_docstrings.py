"""For the manual's Python reference: shows examples as code, and hides what is not public."""

import re
import tomllib
from pathlib import Path

import griffe

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
INTERNAL = PROJECT["tool"]["elman"]["internal"]


class PublicDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:  # its example comes last
            obj.docstring.value = re.sub(
                r"(?ms)^>>> .*", r"```pycon\n\g<0>\n```", obj.docstring.value
            )

    def on_class_members(self, *, cls, **_):
        for name in cls.members.keys() & INTERNAL.get(cls.name, "").split():
            cls.del_member(name)
