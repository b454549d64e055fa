"""A generator of legal programs that use every part of the notation.

`generate` gives any program. `generate_trainable` gives a network from `X` to `Y` that reads only
the present and the past, and so can be trained and run in pieces. Each statement has a line.
"""

import re
from dataclasses import dataclass, field
from random import Random

HEADER = [
    *["axis time: time;", "axis batch: batch;", "axis wide;", "axis narrow;"],
    *["input X[time, batch, narrow];", "input U[wide] = 0.0;"],  # these two give the sizes
]
SIZES = [1, 2, 3, 5, 8, 9, 17, 19, 33]
STATIC = ("wide", "narrow")
VARIABLE = {"time": "t", "batch": "b", "wide": "w", "narrow": "n"}
TIMED_SHAPES = [
    ("time", "batch", "wide"),
    ("time", "batch", "wide"),
    ("time", "batch", "narrow"),
    ("time", "batch"),
    ("batch", "time", "wide"),
    ("time", "batch", "narrow", "wide"),
]
SHAPES = [*TIMED_SHAPES, ("batch", "wide"), ("wide", "narrow"), ("narrow", "wide")]
POOLED_SHAPES = [("time",), ("time", "wide"), ("narrow", "time"), ("wide",)]
FUNCTIONS = [
    "tanh({})",
    "sigmoid({})",
    "softplus({})",
    "relu({} + 0.123)",
    "abs({} - 0.234)",
    "exp(tanh({}))",
    "log(2 + tanh({}))",
    "sqrt(2 + tanh({}))",
    "-{}",
    "sin({})",
    "cos({})",
    "tanh({}) ^ 3",
    "(2 + tanh({})) ^ -1.5",
    "sin(pi * {})",
    "floor(tanh({}) + 0.377)",
]
OPERATORS = [
    *["({} + {})", "({} - {})", "({} * {})", "({} / (2 + tanh({})))"],
    *["min({}, {} + 0.057)", "max({}, {} - 0.068)", "((2 + tanh({})) ^ tanh({}))"],
]
DEPTHS = [1, 1, 2, 2, 3]  # most faults show in small programs, which are quick to run
LEAVES = ["read", "read", "weight", "number"]
BRANCHES = [
    *["binary", "binary", "function", "product", "product"],
    *["reduce", "slice", "if", "block", "special", "guarded", "call", "softmax"],
]
REDUCTIONS = ["sum", "max", "logsumexp"]
CELLS = ["elman", "elman", "gru", "lstm", "leaky"]

# Each argument is put into the range that its distribution takes.
POSITIVE, SHARE = "1.5 + tanh({})", "0.5 + 0.4 * tanh({})"
DISTRIBUTIONS = {
    "categorical": [POSITIVE],
    "categorical_logit": ["{}"],
    "bernoulli": [SHARE],
    "bernoulli_logit": ["{}"],
    "poisson": [POSITIVE],
    "normal": ["tanh({})", POSITIVE],
    "lognormal": ["tanh({})", POSITIVE],
    "gamma": [POSITIVE, POSITIVE],
    "beta": [POSITIVE, POSITIVE],
}
PRIORS = ["normal(0.2, 2)", "lognormal(0, 1.5)", "gamma(2, 3)", "beta(2, 1.5)"]
BOUNDS = ["", "", "", " in 0..1", " in -0.3..", " in -1..0.4"]

# Each is NaN or infinite at or below 0, as is its slope. From above, each falls smoothly to 0.
HAZARDS = ["{0} * {0} * sqrt({0})", "{0} ^ 3 * log({0})", "{0} ^ 4 / relu({0})"]

# Names that elman, or a framework that it exports to, has its own use for.
OUR_NAMES = [
    *["task", "update", "readout", "before", "after", "mean", "lengths", "layer2", "dropout1"],
    *["weight", "bias", "logit", "output", "error", "total", "rate", "steps", "state"],
    *["d_X", "d_loss", "t0", "i0", "i1", "time0", "batch0", "entry", "forward", "training"],
]
OUR_PATTERNS = ["d_{}", "{}_sum", "{}_net", "{}_tanh", "{}_weights", "{}_data", "{}_2"]


@dataclass(frozen=True)
class Case:
    source: str
    sizes: dict
    lengths: list
    families: list  # the `let`s to compare
    seed: int
    is_trainable: bool


@dataclass
class Writer:
    random: Random
    is_trainable: bool
    # name -> (axes, the offsets in time at which it may be read)
    readable: dict = field(default_factory=lambda: {"X": (("time", "batch", "narrow"), [0])})
    families: dict = field(default_factory=dict)  # name -> axes
    lines: list = field(default_factory=list)
    functions: list = field(default_factory=list)
    count: int = 0

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def declare(self, axes, directions=None):
        """A parameter, an input, or a `let` made of parameters. `directions` marks the slots."""
        random, name = self.random, self.fresh("P")
        is_square = len(set(axes)) < len(axes)
        if (is_square and not directions) or random.random() < 0.15:
            default = " = 0.3" if self.is_trainable else ""
            self.lines.append(f"input {element(name, axes)}{default};")
            return name
        slots = [" ".join(s) for s in zip(directions, axes, strict=True)] if is_square else axes
        bounds = "" if self.is_trainable else random.choice(BOUNDS)
        self.lines.append(f"param {element(name, slots)}{bounds};")
        if not axes or random.random() < 0.75:
            return name
        alias, indices = self.fresh("J"), [self.fresh("k") for _ in axes]
        sign = f"{self.declare(axes[-1:])}[{indices[-1]}]"
        body = random.choice(["{}", "tanh({})", "abs({}) * " + sign]).format(element(name, indices))
        head = [f"{index} in 0..{axis}" for index, axis in zip(indices, axes, strict=True)]
        self.lines.append(f"let {element(alias, head)} = {body};")
        return alias

    def weight(self, scope):
        static = [(v, axis) for v, axis in scope if axis in STATIC]
        chosen = self.random.sample(static, min(len(static), self.random.randint(0, 2)))
        return element(self.declare([axis for _, axis in chosen]), [v for v, _ in chosen])

    def read(self, scope, prefer=None):
        random, has_example = self.random, any(axis == "batch" for _, axis in scope)
        options = [
            n for n, (axes, _) in self.readable.items() if has_example or "batch" not in axes
        ]
        if prefer:
            options = [n for n in options if prefer[1] in self.readable[n][0]] or options
        if not options:
            return self.weight(scope)
        name = random.choice(options[-4:])
        axes, offsets = self.readable[name]
        indices = []
        for axis in axes:
            variables = [v for v, own in scope if own == axis]
            is_causal = axis == "time" and self.is_trainable
            if prefer and prefer[1] == axis:
                indices.append(prefer[0])
            elif axis == "time" and 0 not in offsets:
                if "t" not in variables:
                    return self.weight(scope)
                indices.append(f"t + {random.choice(offsets)}")
            elif variables and (axis == "batch" or is_causal or random.random() < 0.93):
                offset = f" + {random.choice(offsets)}" if axis == "time" else ""
                indices.append(random.choice(variables) + offset)
            else:
                indices.append("0" if is_causal else random.choice(["0", f"{axis} - 1"]))
        return element(name, indices)

    def value(self, scope, depth):
        random = self.random

        def part(inner=scope):
            return self.value(inner, random.randrange(depth))

        axis, k = random.choice(STATIC), self.fresh("k")
        inner = [*scope, (k, axis)]
        match random.choice(BRANCHES if depth else LEAVES):
            case "read":
                return self.read(scope)
            case "weight":
                return self.weight(scope)
            case "number":
                # An example may read a `let` that has no batch, but not if that uses a length.
                has_length = not self.is_trainable and any(own == "batch" for _, own in scope)
                countable = (*STATIC, "time") if has_length else STATIC
                counted = [v for v, own in scope if own in countable]
                return f"({random.choice(['0.5', *countable, *counted])} / 32)"
            case "binary":
                return random.choice(OPERATORS).format(part(), part())
            case "special":
                return self.special(scope, part)
            case "function":
                return random.choice(FUNCTIONS).format(part())
            case "product":
                kept = [(v, own) for v, own in scope if own in STATIC][-1:]
                slots = random.sample([*kept, (k, axis)], len(kept) + 1)
                directions = ["in" if v == k else "out" for v, _ in slots]
                name = self.declare([own for _, own in slots], directions)
                matrix = element(name, [v for v, _ in slots])
                extra = random.choice(["", "", f" * {part(inner)}", f" + {part(inner)}"])
                return f"sum[{k}]({matrix} * {self.read(inner, (k, axis))}{extra})"
            case "reduce":
                has_example = any(own == "batch" for _, own in scope)
                if has_example and not self.is_trainable and random.random() < 0.3:
                    return self.over_time(scope, k)
                return f"({random.choice(REDUCTIONS)}[{k} in 0..{axis}]({part(inner)}) / {axis})"
            case "softmax":
                score = f"{self.declare([axis])}[{k}] * {part(inner)}"
                return f"sum[{k}](softmax[{k}]({score}) * {self.read(inner, (k, axis))})"
            case "call":
                return f"{self.function()}({part()}, {part()})"
            case "slice":
                vector = self.declare([axis])
                return f"sum[{k} in 1..{axis}]({vector}[{k} - 1] * {self.read(inner, (k, axis))})"
            case "if":
                return f"if {self.weight(scope)} > 0.1 {{ {part()} }} else {{ {part()} }}"
            case "block":
                local = self.fresh("z")
                return f"{{ let {local} = {part()}; {local} * tanh({local} + {part()}) }}"

            case "guarded":
                local, risky = self.fresh("z"), self.fresh("z")
                hazard = random.choice(HAZARDS).format(local)
                choice = f"if {local} > 0 {{ {risky} }} else {{ 0 }}"
                return f"{{ let {local} = tanh({part()}); let {risky} = {hazard}; {choice} }}"

    def function(self):
        """The name of a function of two numbers, which may call another and read a weight."""
        random, name = self.random, self.fresh("F")
        if self.functions and random.random() < 0.3:
            return random.choice(self.functions)
        calls_another = random.random() < 0.25
        outer = self.function() + "({}, {})" if calls_another else random.choice(OPERATORS)
        inner = random.choice(FUNCTIONS).format(f"(y * {self.weight([])})")
        self.lines.append(f"fn {name}(x, y) = {{ let w = {inner}; {outer.format('x', 'w')} }};")
        self.functions.append(name)
        return name

    def special(self, scope, part):
        """A lookup, noise or a stopped gradient. Not every route takes each of these."""
        random = self.random
        if self.is_trainable:
            return part()
        match random.choice(["lookup", "lookup", "noise", "stop"]):
            case "noise":
                form = random.choice(["normal({})", "uniform({})", "uniform(-0.5, {})"])
                return form.format(part())
            case "stop":
                return f"({part()} * stop_gradient({part()}))"
        own = dict(map(reversed, scope))
        shapes = [(), ("narrow",), ("batch",), ("time", "batch"), ("time", "batch", "narrow")]
        axes = random.choice([shape for shape in shapes if own.keys() >= set(shape)])
        name, table = self.fresh("I"), random.choice(STATIC)
        self.lines.append(f"input {element(name, axes)}: {table};")
        lookup = element(name, [own[axis] for axis in axes])
        if table == "narrow" and {"time", "batch"} <= own.keys() and random.random() < 0.4:
            return f"X[{own['time']}, {own['batch']}, {lookup}]"
        if random.random() < 0.2:
            return f"({lookup} / 32)"
        rest = [axis for axis in STATIC if axis in own and axis != table]
        return element(self.declare([table, *rest]), [lookup, *(own[axis] for axis in rest)])

    def over_time(self, scope, s):
        """Attention over the input, which no recurrence feeds."""
        weight = self.read(scope)
        return f"{self.random.choice(REDUCTIONS)}[{s}](tanh(X[{s}, b, 0] + {weight}))"

    def family(self):
        axes = self.random.choice(TIMED_SHAPES if self.is_trainable else SHAPES)
        name = self.fresh("f")
        body = self.value(scope_of(axes), self.random.choice(DEPTHS))
        if self.random.random() < 0.3:
            body = self.through_a_hazard(axes, body)
        self.clause(name, axes, {}, body)
        self.readable[name] = (axes, [0])

    def through_a_hazard(self, axes, body):
        """A function of `body` that reads a `let`, but only where that is finite."""
        inner, risky = self.fresh("g"), self.fresh("r")
        at, value = (element(name, [VARIABLE[a] for a in axes]) for name in (inner, risky))
        self.clause(inner, axes, {}, f"tanh({body})")
        self.clause(risky, axes, {}, self.random.choice(HAZARDS).format(at))
        del self.families[inner], self.families[risky]
        return f"if {at} > 0 {{ {value} }} else {{ 0 }}"

    def pooled(self):
        """A reduction over the batch. Examples may read it only if it mixes on purpose."""
        random, name = self.random, self.fresh("e")
        axes, mixes = random.choice(POOLED_SHAPES), random.random() < 0.4
        combine = "sum" if "time" in axes else random.choice(["sum", "max"])
        step = "t" if "time" in axes else "0"
        body = f"tanh(X[{step}, b, 0] + {self.value(scope_of([*axes, 'batch']), 1)})"
        body = f"{combine}[b]({body}){random.choice(['', ' / batch'])}"
        self.clause(name, axes, {}, body, "mixes batch let" if mixes else "let")
        if mixes:
            self.readable[name] = (axes, [0])

    def recurrence(self):
        random = self.random
        sign = -1 if self.is_trainable else random.choice([-1, -1, 1])
        reach = random.choice([1, 1, 2])
        starts_at_zero = sign < 0 and reach == 1 and random.random() < 0.4
        count = random.choice([1, 1, 2])
        members = {self.fresh("s"): random.choice(TIMED_SHAPES) for _ in range(count)}
        for name, axes in members.items():
            for distance in range(1, reach + 1):
                at = str(starts_at_zero - distance) if sign < 0 else f"time + {distance - 1}"
                self.clause(name, axes, {"time": at}, self.base_case(axes, starts_at_zero))
        delays = [sign * distance for distance in range(1, reach + 1)]
        self.readable.update({name: (axes, delays) for name, axes in members.items()})
        for name, axes in members.items():
            own = [f"t + {random.choice(delays)}" if a == "time" else VARIABLE[a] for a in axes]
            if axes[-1] in STATIC and random.random() < 0.25:
                own[-1] = "0"  # so that, once the clause is split, one part only reads the other
            drive = self.value(scope_of(axes), random.choice(DEPTHS))
            if not starts_at_zero and random.random() < 0.15:
                drive = self.through_a_hazard(axes, drive)
            body = f"tanh({drive} + 0.5 * {element(name, own)})"
            self.clause(name, axes, {"time": "t in 1..time"} if starts_at_zero else {}, body)
        offsets = [0] if starts_at_zero else [0, *delays]
        self.readable.update({name: (axes, offsets) for name, axes in members.items()})

    def part(self):
        """A bundled cell or a generated network, which reads `X` or a family like it."""
        random, name, like_x = self.random, self.fresh("u"), self.readable["X"][0]
        fed = random.choice([n for n, (axes, _) in self.readable.items() if axes == like_x])
        if len(self.readable[fed][1]) > 1:
            fed = "X"  # base cases would give the part more steps than it declares
        if random.random() < 0.5:
            self.lines.append(f"use {random.choice(CELLS)} as {name}(X = {fed}, unit = wide);")
        else:
            inner = Writer(random, is_trainable=True, count=self.count)
            inner.recurrence()
            inner.output()
            self.count = inner.count
            self.lines.append(f'use "{name}.rnn" as {name}(X = {fed}, U = U);')
            self.lines += [f'part "{name}.rnn":', *(f"|{line}" for line in HEADER + inner.lines)]
        self.readable[f"{name}.Y"] = (("time", "batch", "wide"), [0])
        self.family()
        self.clause(self.fresh("f"), ("time", "batch", "wide"), {}, f"{name}.Y[t, b, w]")

    def observation(self):
        """An observed input, whose distribution may read its last value; and perhaps a prior."""
        random, name, weight = self.random, self.fresh("O"), self.fresh("P")
        law = random.choice([*DISTRIBUTIONS])
        axes = random.choice([("time", "batch"), ("time", "batch", "wide"), ("batch",)])
        scope, term, written, kind = scope_of(axes), weight, law, ""
        if law.startswith("categorical"):
            k = self.fresh("k")
            scope.append((k, "narrow"))
            term = f"{weight} * {self.declare(['narrow'])}[{k}]"
            written, kind = f"{law}[{k}]", ": narrow"
        elif axes == ("time", "batch"):
            self.lines.append(f"let {name}[-1, b] = 0;")
            term = f"{weight} * {name}[t - 1, b]"
        arguments = [form.format(f"{term} + {self.value(scope, 1)}") for form in DISTRIBUTIONS[law]]
        observed = element(name, [VARIABLE[axis] for axis in axes])
        self.lines += [f"input {element(name, axes)}{kind};", f"param {weight};"]
        self.lines.append(f"{observed} ~ {written}({', '.join(arguments)});")
        self.families["log_likelihood"] = ("time", "batch")
        if random.random() < 0.4:
            self.lines.append(f"{weight} ~ {random.choice(PRIORS)};")
            self.families["log_prior"] = ()

    def base_case(self, axes, is_at_zero):
        scope = scope_of([axis for axis in axes if axis != "time"])
        match self.random.choice(["zero", "learned", "any", "input" if is_at_zero else "learned"]):
            case "zero":
                return "0"
            case "learned":
                return self.weight(scope)
            case "any":
                return self.value(scope, 1)
            case "input":
                return f"{self.weight(scope)} * X[0, b, 0]"

    def clause(self, name, axes, fixed, body, keyword="let"):
        head = [fixed.get(axis) or f"{VARIABLE[axis]} in 0..{axis}" for axis in axes]
        self.lines.append(f"{keyword} {element(name, head)} = {body};")
        self.families[name] = axes

    def output(self):
        """`Y`, to which every family adds."""
        terms = []
        for name, axes in self.families.items():
            read = element(name, [VARIABLE[axis] for axis in axes])
            terms.append(f"sum[n]({read}) / narrow" if "narrow" in axes else read)
        terms.append(f"{self.declare(['wide'])}[w]")
        self.clause("Y", ("time", "batch", "wide"), {}, f"tanh(0.5 * ({' + '.join(terms)}))")

    def loss(self):
        terms = []
        for name, axes in self.families.items():
            indices = [VARIABLE[axis] for axis in axes]
            total = f"tanh({element(name, indices)} + 0.3)"
            total = f"{element('sum', indices)}({total})" if indices else total
            divisors = [""] if self.is_trainable else ["", " / time", " / (time * batch)"]
            terms.append(total + self.random.choice(divisors))
        self.lines.append(f"let loss = {' + '.join(terms)};")


def element(name, indices):
    return f"{name}[{', '.join(indices)}]" if indices else name


def scope_of(axes):
    return [(VARIABLE[axis], axis) for axis in axes]


def split_clauses(source, random, share):
    """The same function, with about `share` of the clauses split in two along one index."""
    lines = []
    for line in source.splitlines():
        head, _, body = line.partition(" = ")
        ranges = [r for r in re.findall(r"(\w+) in 0\.\.([a-zA-Z]\w*)", head) if r[1] != "batch"]
        if " ~ " in head or not (body and ranges) or random.random() >= share:
            lines.append(line)
            continue
        variable, axis = random.choice(ranges)
        whole = rf"\b{variable} in 0\.\.{axis}\b"
        if axis != "time" and random.random() < 0.5:
            fixed = re.sub(rf"\b{variable}\b", "0", body)
            lines.append(f"{re.sub(whole, '0', head)} = {fixed}")
        else:
            lines.append(f"{re.sub(whole, f'{variable} in 0..1', head)} = {body}")
        lines.append(f"{re.sub(whole, f'{variable} in 1..{axis}', head)} = {body}")
    return "\n".join(lines) + "\n"


def _names_like_ours(source, random):
    """New names for a few of the tensors, variables and static axes."""
    names = sorted(set(re.findall(r"\b(?:[PJIfesz]\d+|[tbwn]|wide|narrow)\b", source)))
    chosen = random.sample(names, min(len(names), random.choice([0, 3, 8])))
    others = [name for name in names if name not in chosen and name[0] in "Pfs"]
    derived = [random.choice(OUR_PATTERNS).format(name) for name in others]
    return dict(zip(chosen, random.sample(OUR_NAMES + derived, len(chosen)), strict=True))


def _finished(writer, seed):
    random = writer.random
    writer.loss()
    source = split_clauses("\n".join(HEADER + writer.lines), random, random.choice([0, 0.3]))
    names = _names_like_ours(source, random)
    sizes = {"time": random.randint(1, 5), "batch": random.choice([1, 2, 3, 7, 11])}
    sizes |= {"wide": random.choice(SIZES), "narrow": random.choice(SIZES[:6])}
    return Case(
        re.sub(r"\w+", lambda word: names.get(word[0], word[0]), source),
        {names.get(axis, axis): size for axis, size in sizes.items()},
        [random.randint(1, sizes["time"]) for _ in range(sizes["batch"])],
        [names.get(name, name) for name in writer.families],
        seed,
        writer.is_trainable,
    )


def generate(seed):
    writer = Writer(random := Random(seed), is_trainable=False)
    for _ in range(random.choice([1, 1, 2, 2, 3])):
        random.choices(
            [writer.family, writer.recurrence, writer.pooled, writer.part], [4, 6, 2, 1]
        )[0]()
    for _ in range(random.choice([0, 0, 0, 1, 1, 2])):
        writer.observation()
    return _finished(writer, seed)


def generate_trainable(seed):
    writer = Writer(random := Random(seed), is_trainable=True)
    for _ in range(random.choice([1, 1, 2])):
        random.choices([writer.family, writer.recurrence, writer.part], [2, 8, 1])[0]()
    writer.output()
    return _finished(writer, seed)
