"""Fits the polynomials of src/backend/maths.h and src/cpu/kernels/attention.c, and prints them as C.

Needs NumPy.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Function = Callable[[float], float]


class Fit(NamedTuple):
    """A polynomial in `variable` on [low, high]. `weight` turns its error into the result's."""

    name: str
    variable: str
    degree: int
    low: float
    high: float
    target: Function
    weight: Function


def odd_fit(name: str, degree: int, high: float, function: Function, first_power: int) -> Fit:
    """The p in function(x) = x + x^first_power * p(x^2), for x up to `high`."""

    def scale(square: float) -> float:
        return math.pow(square, first_power / 2)

    def target(square: float) -> float:
        return (function(math.sqrt(square)) - math.sqrt(square)) / scale(square)

    return Fit(name, "square", degree, 0, high**2, target, lambda s: scale(s) / function(math.sqrt(s)))


def normal_tail_fit() -> Fit:
    """The p in tail(a) = exp(-a^2 / 2) / (sqrt(2 pi) a + p(u)), where u = a / (a + 5) and a is up to 15."""

    def distance(u: float) -> float:
        return 5 * u / (1 - u)

    def divisor(u: float) -> float:
        return 2 * math.exp(-(distance(u) ** 2) / 2) / math.erfc(distance(u) / math.sqrt(2))

    slope = float(np.float32(math.sqrt(2 * math.pi)))
    return Fit(
        "normal tail", "u", 10, 0, 0.75, lambda u: divisor(u) - slope * distance(u), lambda u: 1 / divisor(u)
    )


FITS = [
    Fit("exp", "r", 4, -0.347, 0.347, lambda r: (math.expm1(r) - r) / r**2, lambda r: r**2 / math.exp(r)),
    Fit("attention's exp", "r", 4, -0.347, 0.347, lambda r: math.expm1(r) / r, lambda r: r / math.exp(r)),
    Fit("log", "f", 8, -0.293, 0.415, lambda f: (math.log1p(f) - f) / f**2, lambda f: f**2 / math.log1p(f)),
    odd_fit("tanh", 1, 0.174, math.tanh, 3),
    odd_fit("erf near zero", 6, 1, math.erf, 1),
    Fit(
        "erf far out",
        "t",
        8,
        0,
        3,
        lambda t: math.erfc(t + 1) ** 0.25,
        lambda t: 4 * math.erfc(t + 1) ** 0.75,
    ),
    normal_tail_fit(),
]


def solve(fit: Fit) -> tuple[list[float], float]:
    """Minimax coefficients from the constant up, by Lawson's reweighting, and the worst weighted error.

    Each is rounded to f32 in turn, and the rest are fitted again to make up for it.
    """
    nodes = np.cos(np.pi * (np.arange(1000) + 0.5) / 1000)
    points = fit.low + (fit.high - fit.low) * (nodes + 1) / 2
    weights = np.abs([fit.weight(x) for x in points])
    rest = np.array([fit.target(x) for x in points]) * weights
    powers = np.vander(points, fit.degree + 1, increasing=True) * weights[:, None]
    coefficients = []
    for first in range(fit.degree + 1):
        free, emphasis = powers[:, first:], np.ones_like(points)
        for _ in range(60):
            root = np.sqrt(emphasis / emphasis.sum())
            solution = np.linalg.lstsq(free * root[:, None], rest * root, rcond=None)[0]
            emphasis = root**2 * np.abs(free @ solution - rest)
        coefficients.append(float(np.float32(solution[0])))
        rest -= coefficients[-1] * free[:, 0]
    return coefficients, float(np.abs(rest).max())


def main() -> None:
    for fit in FITS:
        coefficients, error = solve(fit)
        highest, *others = (f"{np.float32(c)!s}F" for c in reversed(coefficients))
        print(f"/* {fit.name}: within {error:.2g} */\n    float p = {highest};")
        for coefficient in others:
            print(f"    p = multiply_add(p, {fit.variable}, {coefficient});")


if __name__ == "__main__":
    main()
