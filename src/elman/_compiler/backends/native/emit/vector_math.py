"""The notation's functions on whole vectors. LLVM's own would call the C library lane by lane.

Each is good to a few units in the last place, and passes NaN through.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from elman._compiler.backends.native.emit.llvm import Operand, Value, Variable

_LN2 = Fraction("0.693147180559945309417232121458176568")
_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755291")


@dataclass(frozen=True)
class _Format:
    integer: str
    mantissa: int
    bias: int
    # Terms after which each series' remainder is below the rounding error.
    exp_terms: int
    log_terms: int
    sine_terms: int

    @property
    def ln2(self) -> tuple[float, float]:
        """ln 2 in two parts. The first is short, so its product with an exponent is exact."""
        scale = 2 ** (self.mantissa - 11)
        high = Fraction(round(_LN2 * scale), scale)
        return float(high), float(_LN2 - high)

    @property
    def half_pi(self) -> list[float]:
        """π/2 in four parts. The first three each fill half of the mantissa."""
        parts, rest = [], _HALF_PI
        for number in (1, 2, 3):
            scale = 2 ** (number * (self.mantissa // 2))
            parts.append(Fraction(round(rest * scale), scale))
            rest -= parts[-1]
        return [*map(float, parts), float(rest)]


_FORMATS = {
    "float": _Format("i32", 23, 127, 7, 5, 6),
    "double": _Format("i64", 52, 1023, 13, 11, 9),
}


def _polynomial(x: Value, coefficients: Sequence[Operand]) -> Value:
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result.fma(x, coefficient)
    return result


def _bits(x: Value) -> Value:
    return x.cast("bitcast", _FORMATS[x.type.element].integer)


def _power_of_two(n: Value, like: Value) -> Value:
    form = _FORMATS[like.type.element]
    return (n + form.bias).instruction("shl", form.mantissa).cast("bitcast", like.type.element)


def _split_exponential(x: Value) -> tuple[Value, Value]:
    """An integer n and a small q such that exp(x) = 2ⁿ (1 + q)."""
    form = _FORMATS[x.type.element]
    # Adding this leaves no bits for a fraction, which rounds, and puts n in the low bits.
    rounder = x.like(1.5 * 2**form.mantissa)
    shifted = x.fma(1 / math.log(2), rounder)
    n = shifted - rounder
    r = n.fma(-form.ln2[1], n.fma(-form.ln2[0], x))
    # The terms go two at a time, which halves the chain of results that wait for each other.
    series = [1 / math.factorial(k) for k in range(2, form.exp_terms + 1)]
    pairs = [r.fma(odd, even) for even, odd in zip(series[::2], series[1::2], strict=True)]
    square = r * r
    return _bits(shifted) - _bits(rounder), square.fma(_polynomial(square, pairs), r)


def _exp(x: Value) -> Value:
    form = _FORMATS[x.type.element]
    limit = (form.bias + form.mantissa + 2) * math.log(2)
    n, q = _split_exponential(x.at_least(-limit).at_most(limit))
    # Scaling in two halves lets the result overflow to infinity and underflow to zero.
    half = n.instruction("ashr", 1)
    return (q + 1) * _power_of_two(half, x) * _power_of_two(n - half, x)


def _sigmoid(x: Value) -> Value:
    bias = _FORMATS[x.type.element].bias
    # At the upper limit 2ⁿ is infinity, and the result exactly zero.
    n, q = _split_exponential((-x).at_least(-50).at_most((bias + 1) * math.log(2)))
    return x.like(1) / (q + 1).fma(_power_of_two(n, x), 1)


def _tanh(x: Value) -> Value:
    n, q = _split_exponential((x + x).at_least(-50).at_most(50))
    scale = _power_of_two(n, x)
    expm1 = scale.fma(q, scale - 1)  # exact to the last place near zero, where n = 0
    return expm1 / (expm1 + 2)


def _log(x: Value) -> Value:
    form = _FORMATS[x.type.element]
    # x = 2ⁿ m with m between √½ and √2, and log m = 2 artanh((m - 1) / (m + 1)).
    n = (_bits(x) - _bits(x.like(math.sqrt(0.5)))).instruction("ashr", form.mantissa)
    m = (_bits(x) - n.instruction("shl", form.mantissa)).cast("bitcast", x.type.element)
    s = (m - 1) / (m + 1)
    log_m = s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(form.log_terms)])
    whole = (n if form.integer == "i32" else n.cast("trunc", "i32")).cast("sitofp", x.type.element)
    result = whole.fma(form.ln2[0], whole.fma(form.ln2[1], log_m))
    result = x.compare("<", math.inf).select(result, x)
    result = x.compare("==", 0).select(x.like(-math.inf), result)
    return x.compare("<", 0).select(x.like(math.nan), result)


def _softplus(x: Value) -> Value:
    small = _exp(-x.intrinsic("fabs"))
    rounded = small + 1
    lost = (small - (rounded - 1)) / rounded  # what rounding 1 + small took from the logarithm
    return x.at_least(0) + (_log(rounded) + lost)


def _wave(name: str, x: Value) -> Value:
    """The function `name`, which is "sin" or "cos"."""
    form = _FORMATS[x.type.element]
    rounder = x.like(1.5 * 2**form.mantissa)
    shifted = x.fma(2 / math.pi, rounder)
    n, r = shifted - rounder, x  # x = n π/2 + r
    for part in form.half_pi:
        r = n.fma(-part, r)
    series = [(-1) ** (k // 2) / math.factorial(k) for k in range(2 * form.sine_terms)]
    sine, cosine = r * _polynomial(r * r, series[1::2]), _polynomial(r * r, series[::2])
    quadrant = _bits(shifted) + int(name == "cos")
    value = (quadrant & 1).compare("==", 0).select(sine, cosine)
    result = Variable((quadrant & 2).compare("==", 0).select(value, -value))
    # Further out n's products with the parts are not exact, so the C library takes those lanes.
    is_far = x.intrinsic("fabs").compare(">", 2 ** (form.mantissa // 2 + 1))
    any_name = f"llvm.vector.reduce.or.{is_far.type.suffix}"
    with x.function.when(x.function.call_external(is_far.type.scalar, any_name, is_far)):
        result.set(is_far.select(x.intrinsic(name), result.get()))
    return result.get()


def power(x: Value, exponent: float) -> Value:
    """Whole powers are products, so their base may be negative."""
    if not float(exponent).is_integer():
        return x.intrinsic("sqrt") if exponent == 0.5 else _exp(_log(x) * exponent)
    result = x.like(1)
    for bit in f"{abs(int(exponent)):b}":
        result = result * result * x if bit == "1" else result * result
    return x.like(1) / result if exponent < 0 else result


def _any_power(x: Value, y: Value) -> Value:
    """As C's `pow`: a negative base takes only a whole exponent, and x⁰ and 1ʸ are 1."""
    base = x.intrinsic("fabs")
    size = (y.compare("==", 0) | base.compare("==", 1)).select(x.like(1), _exp(_log(base) * y))
    is_whole, is_even = (each.intrinsic("floor").compare("==", each) for each in (y, y * 0.5))
    of_negative = is_whole.select(is_even.select(size, -size), math.nan)
    return x.compare("<", 0).select(of_negative, size)


BY_SERIES = ("tanh", "sigmoid", "softplus", "exp", "log", "sin", "cos")  # and so the costly ones
FUNCTIONS: Mapping[str, Callable[..., Value]] = {
    "tanh": _tanh,
    "sigmoid": _sigmoid,
    "relu": lambda x: x.at_least(0),
    "softplus": _softplus,
    "exp": _exp,
    "log": _log,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "abs": lambda x: x.intrinsic("fabs"),
    "floor": lambda x: x.intrinsic("floor"),
    "^": _any_power,
    "sin": lambda x: _wave("sin", x),
    "cos": lambda x: _wave("cos", x),
    "min": lambda a, b: (a.compare("<", b) | a.compare("!=", a)).select(a, b),
    "max": lambda a, b: (a.compare(">", b) | a.compare("!=", a)).select(a, b),
    "stop_gradient": lambda x: x,
}
