"""What a file's observations and priors add up to: `log_likelihood`, `log_prior` and a `loss`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from elman._compiler.graph.dependencies import reachable, tensor_sources
from elman._compiler.language.algebra import ZERO, apply, only_if, total
from elman._compiler.language.builder import Builder, fresh
from elman._compiler.language.distributions import DISTRIBUTIONS
from elman._compiler.language.elaborate import Elaborated, Observed
from elman._compiler.language.findings import Problem, excerpt
from elman._compiler.language.ir import (
    LOG_LIKELIHOOD,
    LOG_PRIOR,
    Apply,
    Equation,
    Expr,
    Index,
    Initialiser,
    Origin,
    Position,
    Program,
    Range,
    Read,
    Size,
    Support,
    Tensor,
    substitute_read,
)

LOSS = "loss"
# The steps of all the data, over which a prior is spread. With 0, the batch is all the data.
PRIOR_STEPS = "prior.steps"


def with_likelihood(elaborated: Elaborated, source: str) -> Elaborated:
    program, observations = elaborated.program, elaborated.observations
    if elaborated.problems or not observations:
        return elaborated
    if problems := tuple(p for each in observations for p in _problems(program, each)):
        return replace(elaborated, problems=problems)
    builder = Builder(program)
    builder.equations += program.equations
    priors = [each for each in observations if each.is_prior]
    for each in observations:
        tensor = builder.tensors[each.tensor]
        if each.is_prior:
            builder.tensors[each.tensor] = _bounded(tensor, each, program)
        else:
            builder.tensors[each.tensor] = _supported(tensor, each, program, source)
    if priors:
        _add_log_prior(builder, priors)
    if data := [each for each in observations if not each.is_prior]:
        origin = Origin(Read(LOG_LIKELIHOOD, span=data[0].span))
        _add_log_likelihood(
            builder, [each for each in data if not is_of_task(program, each)], origin
        )
        if LOSS not in {*program.tensors, *program.axes}:
            _add_loss(builder, bool(priors), Origin(replace(origin.head, tensor=LOSS)))
    return replace(elaborated, program=builder.program())


def is_of_task(program: Program, observed: Observed) -> bool:
    """Whether no parameter reaches an observation, which then says nothing of them."""
    return reachable([observed.term], tensor_sources(program)).isdisjoint(program.named("param"))


def _equation(program: Program, observed: Observed) -> Equation:
    return program.equations[program.writers[observed.term][0]]


def _problems(program: Program, observed: Observed) -> Iterator[Problem]:
    tensor, span = program.tensors[observed.tensor], observed.span
    target = _equation(program, observed).target
    examples = program.indices_on(program.batch, target)
    if tensor.kind != (kind := "param" if observed.is_prior else "input"):
        cause = f"The part has a distribution for `{tensor.name}`, which is no `{kind}` here"
        yield Problem(
            "overlap", span, cause, f"Bind it to one of your `{kind}`s, or leave it unbound."
        )
    elif observed.is_prior:
        yield from _problems_of_prior(program, observed)
    elif (
        not program.time
        or len(program.times(target)) > 1
        or [type(i.base) for i in examples] != [str]
    ):
        cause = f"`{tensor.name}` is not observed once for each example of a batch over time"
        fix = "Declare axes `: time` and `: batch`, and write it like `y[t, b]` or `label[b]`."
        yield Problem("axis-mismatch", span, cause, fix)


def _problems_of_prior(program: Program, prior: Observed) -> Iterator[Problem]:
    tensor, bounds = program.tensors[prior.tensor], DISTRIBUTIONS[prior.distribution].bounds
    start = tensor.initialiser
    values = f"`{prior.distribution}` gives {DISTRIBUTIONS[prior.distribution].values}"
    if bounds is None:
        cause = f"{values}, and a parameter is any number within its bounds"
        yield Problem("bounds", prior.span, cause, "Use `normal`, `lognormal`, `gamma` or `beta`.")
    elif max(bounds[0], tensor.bounds[0]) >= min(bounds[1], tensor.bounds[1]):
        cause = f"{values}, and none of them is within the bounds of `{tensor.name}`"
        yield Problem("bounds", prior.span, cause, "Change the bounds, or the prior.")
    elif (
        start
        and start.rule == "constant"
        and not start.formulas
        and not bounds[0] <= start.value <= bounds[1]
    ):
        cause = f"{values}, and `{tensor.name}` starts at {start.value:g}"
        yield Problem("bounds", prior.span, cause, "Start it at one of those, or give it no start.")


def _bounded(tensor: Tensor, prior: Observed, program: Program) -> Tensor:
    """A parameter that keeps to where its prior has a density, if all of it has that prior."""
    low, high = DISTRIBUTIONS[prior.distribution].bounds or tensor.bounds
    equation = _equation(program, prior)
    if len(equation.domain) < len(tensor.axes) or not all(r.is_whole for r in equation.domain):
        return tensor
    return replace(tensor, bounds=(max(low, tensor.bounds[0]), min(high, tensor.bounds[1])))


def _supported(tensor: Tensor, observed: Observed, program: Program, source: str) -> Tensor:
    equation = _equation(program, observed)

    def covered(index: Index) -> slice:
        over = equation.range_of(index.base) if isinstance(index.base, str) else None
        start, stop = (over.start, over.stop) if over else (index, index + 1)
        # An offset from a size counts from the end, as a negative one does in Python.
        return slice(start.offset, stop.offset or None)

    slots = tuple(map(covered, equation.target.indices))
    support = Support(observed.distribution, slots, excerpt(source, observed.span))
    return replace(tensor, supports=(*tensor.supports, support))


def _add_log_likelihood(builder: Builder, observations: Sequence[Observed], origin: Origin) -> None:
    program = builder.program()
    axes = (str(program.time), str(program.batch))
    step, example = Range.whole("t", axes[0], ("b",)), Range.whole("b", axes[1])
    head = replace(origin.head, indices=(Index("t"), Index("b")))
    origin = Origin(head)
    terms = [
        replace(head, tensor=_by_step(builder, each, (step, example), origin))
        for each in observations
    ]
    builder.equations.append(Equation(head, (step, example), total(terms or [ZERO]), origin=origin))


def _by_step(
    builder: Builder, observed: Observed, rows: tuple[Range, Range], origin: Origin
) -> str:
    """A tensor with an observation's sum at each step, and 0 at any step that it leaves out."""
    program = builder.program()
    equation = _equation(program, observed)
    term, domain = equation.target, equation.kept
    axes = tuple(over.axis for over in rows)
    if (
        program.tensors[term.tensor].axes == axes
        and len(domain) == 2
        and all(r.is_whole for r in domain)
    ):
        return term.tensor
    name = builder.declare(Tensor(f"{term.tensor}_by_step", axes, span=observed.span))
    (example,) = program.indices_on(program.batch, term)
    step = Range.whole(
        fresh("t", [over.variable for over in domain]), axes[0], (str(example.base),)
    )
    whole = Read(name, (Index(step.variable), example), span=observed.span)
    examples = equation.range_of(str(example.base))
    if not program.times(term):  # what belongs to a whole sequence counts at its last step
        is_last = apply("==", Position(Index(step.variable)), Position(step.stop + -1))
        body = only_if(is_last, term)
        builder.equations.append(Equation(whole, (step, *domain), body, origin=origin))
        return name
    (at,) = program.times(term)
    own = equation.range_of(at.base) if isinstance(at.base, str) else None
    start, stop = (own.start, own.stop) if own else (at, at + 1)
    target = substitute_read(whole, {step.variable: at})
    builder.equations.append(Equation(target, domain, term, origin=origin))
    for others in (replace(step, stop=start), replace(step, start=stop)):
        if (bool(others.start.base), others.start.offset) != (
            bool(others.stop.base),
            others.stop.offset,
        ):
            builder.equations.append(Equation(whole, (others, examples), ZERO, origin=origin))
    return name


def _add_log_prior(builder: Builder, priors: Sequence[Observed]) -> None:
    origin = Origin(Read(LOG_PRIOR, span=priors[0].span))
    terms = [_equation(builder.program(), prior) for prior in priors]
    sums = [
        builder.define(f"{LOG_PRIOR}_sum", term.target, (), origin, term.kept) for term in terms
    ]
    builder.equations.append(Equation(origin.head, (), total(sums), origin=origin))


def _add_loss(builder: Builder, has_priors: bool, origin: Origin) -> None:
    """Minus the mean over the steps. A prior counts once for all the data, not for each batch."""
    program = builder.program()
    element, domain = program.whole(LOG_LIKELIHOOD)
    steps: Expr = apply("*", *(Position(Index(Size(over.axis))) for over in domain))
    loss = apply("/", builder.define("loss_sum", element, (), origin, domain), steps)
    if has_priors:
        span = origin.head.span
        spread = Read(
            builder.declare(Tensor(PRIOR_STEPS, (), "input", Initialiser("constant", 0), span=span))
        )
        log_prior = Read(LOG_PRIOR, span=span)
        loss = apply("+", loss, apply("/", log_prior, Apply("if", (spread, spread, steps))))
    # As a block's `let` is, it can be observed and is no output unless it is asked for.
    builder.tensors[LOSS] = Tensor(LOSS, (), "local", span=origin.head.span)
    builder.equations.append(Equation(origin.head, (), apply("neg", loss), origin=origin))
