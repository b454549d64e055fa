"""An input that is a row of a fixed table, such as a phone's features."""

from dataclasses import replace

from elman._language.algebra import apply, factors, product
from elman._language.builder import Builder, fresh
from elman._language.ir import Equation, Index, Program, Range, Read, Tensor, variables


def from_table(program: Program, name: str, table: Tensor, choice: str, fold: bool) -> Program:
    """Defines the input `name[t, b, i]` as `sum[s](table[s, i] * choice[t, b, s])`.

    With `fold`, weights that multiply it are multiplied by the table instead, once for all steps.
    What remains is a product with `choice`, which is a lookup if that is one-hot.
    """
    builder, (rows, _) = Builder(program), table.axes
    axes = program.tensors[name].axes
    builder.tensors |= {
        name: Tensor(name, axes),
        table.name: table,
        choice: Tensor(choice, (*axes[:-1], rows), "input"),
    }

    def parts(element: Read, row: Range) -> tuple[Read, Read]:
        *place, column = element.indices
        index = Index(row.variable)
        return Read(table.name, (index, column)), Read(choice, (*place, index))

    def folded(equation: Equation) -> Equation:
        found = factors(equation.body) if equation.combine == "sum" else []
        element = next((f for f in found if isinstance(f, Read) and f.tensor == name), None)
        over = next(
            (r for r in equation.reduced if element and element.indices[-1].base == r.variable),
            None,
        )
        if element is None or over is None:
            return equation
        found.remove(element)
        weights = [factor for factor in found if over.variable in variables(factor)]
        static = {r.variable for r in equation.domain if not program.is_dynamic(r.axis)}
        if not variables(product(weights)) <= static:
            return equation
        row = Range.whole(fresh("s", [r.variable for r in equation.domain]), rows)
        domain = (*(r for r in equation.domain if r != over), row)
        entry, chosen = parts(element, row)
        by_row = builder.define(
            f"{name}.folded", product([*weights, entry]), domain, equation.origin, [over]
        )
        others = [factor for factor in found if factor not in weights]
        return replace(equation, domain=domain, body=product([*others, by_row, chosen]))

    # A base case is no row of the table, so a read that might reach one cannot be folded.
    can_fold = fold and not program.writers[name]
    equations = [folded(e) if can_fold else e for e in program.equations]
    (element, domain), row = program.whole(name), Range.whole("s", rows)
    builder.equations += [
        Equation(element, (*domain, row), apply("*", *parts(element, row))),
        *equations,
    ]
    return builder.program()
