"""A generator of legal programs that use every part of the notation."""

from dataclasses import dataclass, field
from random import Random

from hypothesis import strategies

SIZES = [1, 2, 3, 5, 8, 9, 17, 19, 33]
VARIABLE = {"time": "t", "batch": "b", "wide": "w", "narrow": "n"}
SHAPES = [
    ("time", "batch", "wide"),
    ("time", "batch", "wide"),
    ("time", "batch", "narrow"),
    ("time", "batch"),
    ("batch", "time", "wide"),
    ("time", "batch", "narrow", "wide"),
    ("batch", "wide"),
    ("wide", "narrow"),
    ("narrow", "wide"),
]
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
]


@dataclass
class Case:
    source: str
    sizes: dict
    lengths: list
    families: list


@dataclass
class Writer:
    random: Random
    sizes: dict
    # name -> (axes, the offsets in time at which it may be read)
    readable: dict = field(default_factory=lambda: {"X": (("time", "batch", "narrow"), [0])})
    lines: list = field(default_factory=list)
    count: int = 0

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def declare(self, axes):
        """An input, so that no direction constrains how it is read."""
        name = self.fresh("P")
        self.lines.append(f"input {name}[{', '.join(axes)}];" if axes else f"input {name};")
        return name

    def weight(self, scope):
        static = [(v, axis) for v, axis in scope if axis in ("wide", "narrow")]
        chosen = self.random.sample(static, min(len(static), self.random.randint(0, 2)))
        name = self.declare([axis for _, axis in chosen])
        return f"{name}[{', '.join(v for v, _ in chosen)}]" if chosen else name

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
            if prefer and prefer[1] == axis:
                indices.append(prefer[0])
            elif axis == "time" and 0 not in offsets:
                if "t" not in variables:
                    return self.weight(scope)
                indices.append(f"t + {random.choice(offsets)}")
            elif variables and (axis == "batch" or random.random() < 0.93):
                offset = f" + {random.choice(offsets)}" if axis == "time" else ""
                indices.append(random.choice(variables) + offset)
            else:
                indices.append(random.choice(["0", f"{axis} - 1"]))
        return f"{name}[{', '.join(indices)}]"

    def value(self, scope, depth):
        random = self.random
        kind = random.choice(
            ["read", "read", "weight", "number"]
            if depth == 0
            else [
                "binary",
                "binary",
                "function",
                "product",
                "product",
                "reduce",
                "slice",
                "if",
                "block",
            ]
        )

        def part(inner=scope):
            return self.value(inner, random.randrange(depth))

        axis, k = random.choice(["wide", "narrow"]), self.fresh("k")
        inner = [*scope, (k, axis)]
        match kind:
            case "read":
                return self.read(scope)
            case "weight":
                return self.weight(scope)
            case "number":
                counted = [v for v, own in scope if own != "batch"]
                return f"({random.choice(['0.5', 'wide', 'time', *counted])} / 32)"
            case "binary":
                form = random.choice(
                    ["({} + {})", "({} - {})", "({} * {})", "({} / (2 + tanh({})))"]
                )
                return form.format(part(), part())
            case "function":
                return random.choice(FUNCTIONS).format(part())
            case "product":
                kept = [(v, own) for v, own in scope if own in ("wide", "narrow")][-1:]
                slots = random.sample([*kept, (k, axis)], len(kept) + 1)
                matrix = f"{self.declare([a for _, a in slots])}[{', '.join(v for v, _ in slots)}]"
                extra = random.choice(["", "", f" * {part(inner)}", f" + {part(inner)}"])
                return f"sum[{k}]({matrix} * {self.read(inner, (k, axis))}{extra})"
            case "reduce":
                if any(own == "batch" for _, own in scope) and random.random() < 0.3:
                    return self.over_time(scope, k)
                return (
                    f"({random.choice(['sum', 'max'])}[{k} in 0..{axis}]({part(inner)}) / {axis})"
                )
            case "slice":
                vector = self.declare([axis])
                return f"sum[{k} in 1..{axis}]({vector}[{k} - 1] * {self.read(inner, (k, axis))})"
            case "if":
                return f"if {self.weight(scope)} > 0.1 {{ {part()} }} else {{ {part()} }}"
            case "block":
                local = self.fresh("z")
                return f"{{ let {local} = {part()}; {local} * tanh({local} + {part()}) }}"

    def over_time(self, scope, s):
        """Attention over the input, which no recurrence feeds."""
        weight = self.read(scope)
        return f"{self.random.choice(['sum', 'max'])}[{s}](tanh(X[{s}, b, 0] + {weight}))"

    def family(self):
        axes, name = self.random.choice(SHAPES), self.fresh("f")
        self.clause(name, axes, {}, self.value(self.scope(axes), 3))
        self.readable[name] = (axes, [0])

    def recurrence(self):
        random = self.random
        sign, reach = random.choice([-1, -1, 1]), random.choice([1, 1, 2])
        members = {self.fresh("s"): random.choice(SHAPES[:6]) for _ in range(random.randint(1, 2))}
        for name, axes in members.items():
            for distance in range(1, reach + 1):
                at = str(-distance) if sign < 0 else f"time + {distance - 1}"
                scope = [entry for entry in self.scope(axes) if entry[1] != "time"]
                self.clause(name, axes, {"time": at}, random.choice(["0", self.value(scope, 1)]))
        delays = [sign * distance for distance in range(1, reach + 1)]
        self.readable.update({name: (axes, delays) for name, axes in members.items()})
        for name, axes in members.items():
            own = ", ".join(
                f"t + {random.choice(delays)}" if a == "time" else VARIABLE[a] for a in axes
            )
            body = f"tanh({self.value(self.scope(axes), 3)} + 0.5 * {name}[{own}])"
            self.clause(name, axes, {}, body)
        self.readable.update({name: (axes, [0, *delays]) for name, axes in members.items()})

    def scope(self, axes):
        return [(VARIABLE[axis], axis) for axis in axes]

    def clause(self, name, axes, fixed, body):
        head = ", ".join(fixed.get(axis) or f"{VARIABLE[axis]} in 0..{axis}" for axis in axes)
        self.lines.append(f"let {name}[{head}] = {body};")


def generate(seed):
    random = Random(seed)
    sizes = {"time": random.randint(1, 5), "batch": random.choice([1, 2, 3, 7, 11])}
    sizes |= {"wide": random.choice(SIZES), "narrow": random.choice(SIZES[:6])}
    writer = Writer(random, sizes)
    for _ in range(random.randint(1, 3)):
        random.choice([writer.family, writer.recurrence])()
    families = [name for name in writer.readable if name != "X"]
    terms = []
    for name in families:
        indices = ", ".join(VARIABLE[axis] for axis in writer.readable[name][0])
        terms.append(f"sum[{indices}](tanh({name}[{indices}] + 0.3))")
    header = "axis time: time; axis batch: batch; axis wide; axis narrow;\n"
    source = header + "\n".join(["input X[time, batch, narrow]; input U[wide];", *writer.lines])
    lengths = [random.randint(1, sizes["time"]) for _ in range(sizes["batch"])]
    return Case(f"{source}\nlet loss = {' + '.join(terms)};\n", sizes, lengths, families)


cases = strategies.integers(0, 2**32).map(generate)
