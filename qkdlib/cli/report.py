"""What `qkdlib distill` shows of its result."""

import math
from pathlib import Path

import pandas as pd

from .. import defaults
from ..sweep.jobs import EXPOSED, TRIVIAL


def as_text(summary: pd.DataFrame) -> str:
    """The summary as a small table, in which no accuracy that cannot be trusted stands alone."""
    from ..photonic.trace import leak_message

    lines = [f"{'':18}{'test accuracy':>14}{'balanced':>10}{'trace':>9}"]
    for row in summary.itertuples():
        trace = "" if math.isnan(row.trace) else f"{row.trace:.4f}"
        scores = f"{row.test_accuracy:>14.2%}{row.test_balanced_accuracy:>10.2%}"
        lines.append(f"{row.arm:18}{scores}{trace:>9}  {row.warning}".rstrip())
    if summary.trace.min() < defaults.TRUSTED_TRACE:
        lines += ["", leak_message(summary.trace.min())]
    if summary.warning.str.contains(TRIVIAL).any():
        lines += [
            "",
            "Always answering the commonest class would do as well. If a class is rare, try "
            "--class-weight balanced.",
        ]
    if summary.warning.str.contains(EXPOSED).any():
        lines += [
            "",
            "The test rows were split off your data here, and the teacher was trained elsewhere. If it saw "
            "them, its accuracy is too high, and so may be its students'. Give a test set that it never saw.",
        ]
    return "\n".join(lines)


def draw(histories: dict[str, pd.DataFrame], path: Path) -> None:
    from .. import plots

    figure = plots.learning_curves(histories)
    figure.savefig(path, dpi=150)
    plots.plt.close(figure)
