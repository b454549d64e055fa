"""Making a failing program or text small, while it still fails in the same way."""

import re
import traceback
from dataclasses import replace

_CLOSING = {"(": ")", "{": "}"}
_OPENING = re.compile(r"\w*(?:\[[^\]]*\])?\(|(?:if [^{]*)?\{")  # with its function or condition


def failure(check, subject):
    """The kind of exception that `check(subject)` raises, and where; or None."""
    try:
        check(subject)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        return type(error), [(frame.filename, frame.lineno) for frame in frames[1:]]
    return None


def shrink(subject, smaller, check, tries=1500):
    """Takes any of `smaller(subject)` that fails as `subject` does, until none is left."""
    wanted, position, since_success = failure(check, subject), 0, 0
    candidates = list(smaller(subject))
    for _ in range(tries):
        if since_success >= len(candidates):
            break
        candidate = candidates[position % len(candidates)]
        if failure(check, candidate) == wanted:
            subject, candidates, since_success = candidate, list(smaller(candidate)), 0
        else:
            position, since_success = position + 1, since_success + 1
    return subject


def smaller_texts(text):
    lines = text.splitlines(keepends=True)
    for number in reversed(range(len(lines))):
        yield "".join(lines[:number] + lines[number + 1 :])


def smaller_cases(case):
    """Cases with less in them. Many are not legal, and so fail in another way."""
    for source in dict.fromkeys(_smaller_sources(case.source)):
        if len(source) < len(case.source):
            defined = re.findall(r"let (\w+)", source)
            yield replace(case, source=source, families=[n for n in case.families if n in defined])
    for axis, size in case.sizes.items():
        for less in range(1, min(size, 4)):
            sizes = {**case.sizes, axis: less}
            lengths = [min(length, sizes["time"]) for length in case.lengths[: sizes["batch"]]]
            yield replace(case, sizes=sizes, lengths=lengths)


def _smaller_sources(source):
    """Sources without a tensor, a line, a term or a bracket. The boldest come first."""
    for name in reversed(re.findall(r"^(?:mixes batch )?(?:let|param|input) (\w+)", source, re.M)):
        if name not in ("X", "U", "Y", "loss"):
            rest = re.sub(
                rf"^(mixes batch )?(let|param|input) {name}\b.*\n", "", source, flags=re.M
            )
            rest = re.sub(rf"^{name}\b.* ~ .*\n", "", rest, flags=re.M)
            rest = re.sub(rf"sum\[[^\]]*\]\(tanh\({name}\[[^\]]*\] \+ 0.3\)\)", "0", rest)
            yield re.sub(rf"\b{name}\b(\[[^\]]*\])?", "1", rest)
    for line in re.finditer(r"^(fn|use) .*\n", source, re.M):
        yield source[: line.start()] + source[line.end() :]
    for body in re.finditer(r"(?<=\] = ).*(?=;$)", source, re.M):
        yield source[: body.start()] + "1" + source[body.end() :]
    for opening in _OPENING.finditer(source):
        end = inner_end = _after_bracket(source, opening.end() - 1)
        if source.startswith(" else {", end):
            end = _after_bracket(source, end + len(" else "))
        for kept in ("1", source[opening.end() : inner_end - 1].strip()):
            yield source[: opening.start()] + kept + source[end:]
    for term in re.finditer(r" [-+*/] [\w.]+(\[[^\]]*\])?|[\w.]+(\[[^\]]*\])? [-+*/] ", source):
        yield source[: term.start()] + source[term.end() :]


def _after_bracket(source, start):
    opening, depth = source[start], 0
    for position in range(start, len(source)):
        depth += (source[position] == opening) - (source[position] == _CLOSING[opening])
        if not depth:
            break
    return position + 1
