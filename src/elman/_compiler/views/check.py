"""All that `elman check` reports of a network, as values and as text."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from elman._compiler.language.findings import Finding
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.views.backward import backward_source
from elman._compiler.views.cell import cell_reads
from elman._compiler.views.keeping import what_is_kept
from elman._compiler.views.summary import section, summarise


class Check:
    """What `Network.check` reports. Print it to read it.

    Attributes:
        passed: Whether the network has no errors. It may have warnings.
        values: The report as a dict, as `elman check --json` prints it.

    >>> report = elman.Network("let y = x;").check()
    >>> report.passed, report.values["findings"][0]["code"]
    (False, 'unknown-name')
    """

    def __init__(self, name: str, findings: Sequence[Finding]) -> None:
        errors = sum(finding.severity == "error" for finding in findings)
        self.passed = not errors
        self.values: dict[str, Any] = {"findings": list(map(asdict, findings))}
        verdict = f"{name}: {_count(errors, 'error')}, {_count(len(findings) - errors, 'warning')}."
        self._texts = [*map(str, findings), verdict]

    def __str__(self) -> str:
        return "\n\n".join(self._texts)

    def describe(
        self,
        program: Program,
        sizes: Sizes,
        outputs: Sequence[str],
        is_observed: bool,
        cell: str | None,
        gradients: bool,
    ) -> None:
        values, summary = self.values, summarise(program, sizes, outputs)
        values |= {
            "time": program.time,
            "batch": program.batch,
            "outputs": outputs,
            **asdict(summary),
        }
        if not (cell or gradients):
            self._texts.append(str(summary))
        if is_observed:
            values["kept"] = what_is_kept(program, sizes, outputs)
            self._texts.append(section(f"Kept, to observe {', '.join(outputs)}", values["kept"]))
        if cell is not None:
            element, reads = cell_reads(program, sizes, cell)
            values["cell"] = {"element": element, "reads": reads}
            self._texts.append(section(f"{element} reads", reads))
        if gradients:
            of = outputs[0] if is_observed else None
            values["gradients"] = backward_source(program, sizes, of)


def _count(number: int, thing: str) -> str:
    return f"{number or 'no'} {thing}{'' if number == 1 else 's'}"
