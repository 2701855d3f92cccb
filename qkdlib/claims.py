"""The paper's claims, each with the one test that decides it. The chapters and the verdict both print these.

A test gives an effect for each seed, from paired runs. The rule in `Claim.outcome` does the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from .results import load_results
from .statistics import Estimate, estimate, pace

STUDENTS = ("paper", "default")
LEAN = "lean"  # of single photons in twelve modes. Its width is its number of photons.


@dataclass(frozen=True)
class Claim:
    """A claim, and how it is tested.

    Attributes:
        text: What the paper says.
        section: Where the book tests it.
        unit: Of the effect, which is signed so that more is better.
        margin: The smallest effect that would matter.
        effect: From a student's name to the effect, with its 95% interval.
        denies: Whether the claim is that there is no such effect.
    """

    text: str
    section: str
    unit: str
    margin: float
    effect: Callable[[str], Estimate]
    denies: bool = False

    def outcome(self, effect: Estimate) -> str:
        """One of "holds", "contradicted", "too small to matter" and "inconclusive".

        >>> [CLAIMS["accuracy"].outcome(Estimate(0, *ends)) for ends in [(0.1, 1), (0.05, 0.1), (-1, 0.1)]]
        ['holds', 'too small to matter', 'inconclusive']
        """
        if self.denies:
            return (
                "holds" if effect.high < self.margin else "contradicted" if effect.low > 0 else "inconclusive"
            )
        if -self.margin < effect.low and effect.high < self.margin:
            return "too small to matter"
        return "holds" if effect.low > 0 else "contradicted" if effect.high < 0 else "inconclusive"

    def result(self, student: str) -> str:
        """The outcome and the effect, as the book prints them."""
        effect, unit = self.effect(student), self.unit.replace("modes", _width(student))
        return f"{self.outcome(effect)}: {effect} {unit}"

    def report(self, students: tuple[str, ...] = STUDENTS) -> None:
        for student in students:
            print(f"{student:8} {self.result(student)}")


def teacher_effects(runs: pd.DataFrame, value: str, by: list[str] | None = None) -> pd.Series:
    """With the teacher less without, for each seed and group. At α = 1 the teacher has no weight."""
    arms = runs.pivot_table(value, [*(by or []), "seed"], runs.alpha < 1)
    return (arms[True] - arms[False]) * (100 if value.endswith("accuracy") else 1)


def decay(rows: pd.DataFrame) -> float:
    """The factor by which the gradient's variance falls for each added qubit or mode."""
    return float(np.exp(-np.polyfit(rows.width, np.log(rows.variance), 1)[0]))


def _runs(name: str, student: str) -> pd.DataFrame:
    if student == LEAN:
        runs = load_results("lean-verdict" if name == "shapes" else "lean-histories")
        runs = runs[runs.epoch == runs.epoch.max()] if name == "reproduction" else runs
    else:
        runs = load_results(name)
    return runs[runs.case == student]


def _width(student: str) -> str:
    return "photons" if student == LEAN else "modes"


def _accuracy(student: str) -> Estimate:
    """On 10,000 images, averaged over MNIST and Fashion-MNIST."""
    return estimate(
        teacher_effects(_runs("reproduction", student).query("n_train == 10_000"), "test_accuracy")
    )


def _pace(value: str, student: str) -> Estimate:
    """In the same runs: how much less of `value` there is with the teacher."""
    histories = _runs("reproduction-histories", student).query("n_train == 10_000")
    return estimate(-teacher_effects(pace(histories, ["data"]), value))


def _every_shape(student: str) -> Estimate:
    """The least effect of any shape. The intervals hold all together, so their least ends bound it."""
    shape = [_width(student), "layers"]
    shapes = teacher_effects(_runs("shapes", student), "test_accuracy", shape).groupby(shape)
    return Estimate(*np.min([estimate(effects, shapes.ngroups) for _, effects in shapes], axis=0).tolist())


def _size(setting: str, before: int, after: int, student: str) -> Estimate:
    """Averaged over the other dimension of the grid, and over both arms."""
    setting = _width(student) if setting == "modes" else setting
    means = 100 * _runs("shapes", student).pivot_table("test_accuracy", "seed", setting)
    return estimate(means[after] - means[before])


def _plateau(_: str) -> Estimate:
    """How much the teacher lowers the `decay` of deep random qubit circuits, from four qubits up."""
    deep = load_results("trainability").query("series == 'qubits' and layers == 40 and initial == 'uniform'")
    factors = deep[deep.width >= 4].groupby(["seed", "loss"])[["width", "variance"]].apply(decay).unstack()
    return estimate(factors.labels - factors.distillation)


# fmt: off
CLAIMS = {
    "accuracy": Claim(
        "The teacher raises accuracy", "reproduction.ipynb#accuracy", "points", 0.2, _accuracy),
    "convergence": Claim(
        "It speeds convergence", "reproduction.ipynb#convergence", "epochs saved", 1.0,
        partial(_pace, "epochs")),
    "stability": Claim(
        "It steadies training", "reproduction.ipynb#stability", "points of setbacks saved", 0.5,
        partial(_pace, "setbacks")),
    "every shape": Claim(
        "It helps every shape of circuit", "ablations.ipynb#every-shape", "points, where it helps least", 0.5,
        _every_shape),
    "plateaus": Claim(
        "It may ease barren plateaus", "trainability.ipynb#the-test", "off the factor of decay per qubit",
        0.2, _plateau),
    "depth": Claim(
        "Deeper circuits do better", "ablations.ipynb#depth", "points, from 1 layer to 4", 0.5,
        partial(_size, "layers", 1, 4)),
    "third mode": Claim(
        "A third mode helps", "ablations.ipynb#width", "points, from 2 modes to 3", 0.5,
        partial(_size, "modes", 2, 3)),
    "more modes": Claim(
        "Further modes do not", "ablations.ipynb#width", "points, from 3 modes to 6", 0.5,
        partial(_size, "modes", 3, 6), denies=True),
}
# fmt: on
