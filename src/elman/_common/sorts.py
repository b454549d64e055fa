"""The sorts of file that elman writes, and how to know one that is already there."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from elman._common.errors import ElmanError

_HEAD_BYTES = 4096


@dataclass(frozen=True)
class Sort:
    name: str
    starts: Mapping[str, bytes]  # a pattern for the first bytes, by suffix. "" allows any name

    def suits_name(self, path: Path) -> bool:
        return "" in self.starts or path.suffix.lower() in self.starts

    def suits_content(self, path: Path) -> bool:
        """Whether the file is of this sort, or is empty and so has nothing to lose."""
        start = self.starts.get(path.suffix.lower(), self.starts.get(""))
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        return not head or (start is not None and bool(re.match(start, head, re.I | re.S)))

    @property
    def suffixes(self) -> str:
        """As in ".csv, .tsv or .xlsx"."""
        return " or ".join(", ".join(self.starts).rsplit(", ", 1))


_TAG = rb"(\xef\xbb\xbf)?\s*(?=<).*<"  # after any declarations and comments
_HTML = _TAG + rb"(!doctype html|html)"
_SVG = rb"(?!%b)%bsvg" % (_HTML, _TAG)
_PDF = rb"%PDF-"
_DOT = rb"(.*\n)?\s*(strict\s+)?(di)?graph\b[^\n]*\s*\{"
_TEXT = rb"(?!%b|%b|%b)(\xff\xfe|\xfe\xff|[^\0]*$)" % (_HTML, _SVG, _PDF)  # UTF-16 has zeros

MODEL = Sort("a model", {"": rb'.{8}\{\s*"__metadata__":\s*\{\s*"elman"'})  # or a checkpoint
ONNX = Sort("an ONNX file", {"": rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a]"})  # ir_version first
TABLE = Sort("a table", {".csv": _TEXT, ".tsv": _TEXT, ".xlsx": rb"PK\x03\x04"})
FIGURE = Sort("a figure", {".svg": _SVG, ".pdf": _PDF, ".png": rb"\x89PNG"})
GRAPH = Sort("a graph", {".gv": _DOT, ".svg": _SVG, ".dot": _DOT})
PAGE = Sort("a web page", {".html": _HTML, ".htm": _HTML})
_OURS = rb"// Written by elman\."  # a header or a script of the user's own is never replaced
HEADER = Sort("a C header from elman", {".h": _OURS})
SCRIPT = Sort("a JavaScript module from elman", {".mjs": _OURS, ".js": _OURS})
OWN = Sort("a file of elman's own", {"": b""})  # it chose the name, and mends what it finds there

_EXPORTS = {
    ".h": HEADER,
    ".mjs": SCRIPT,
    ".js": SCRIPT,
    ".html": PAGE,
    ".onnx": ONNX,
    ".safetensors": MODEL,
}


def export_sort(path: Path) -> Sort:
    """What `export` writes under this name."""
    if (sort := _EXPORTS.get(path.suffix.lower())) is None:
        raise ElmanError(
            f"Cannot tell what to write to {path}. End its name in .h for C, .mjs or .js for "
            "JavaScript, .html for a page, .onnx, or .safetensors for a model without its data."
        )
    return sort
