"""The book's figures, in one style."""

import base64
import html
import io
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY = "#0072B2 #E69F00 #009E73 #CC79A7 #56B4E9 #D55E00 #666666".split()  # noqa: SIM905
PALETTE = [BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY]
ARMS = {"with teacher": BLUE, "without teacher": ORANGE, "classical control": GREY}

STYLE = {
    "axes.prop_cycle": plt.cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.figsize": (6.4, 3.2),
    "font.size": 9.5,
    "image.cmap": "cividis",
    "legend.frameon": False,
    "savefig.facecolor": "white",  # opaque, so that black text survives a dark theme
}


def use_style() -> None:
    """Give every later figure the book's colours and sizes."""
    plt.rcParams.update(STYLE)  # type: ignore[arg-type]


def show(figure: Figure, alt: str) -> None:
    """Display a figure in a notebook, with alt text that says what it shows."""
    from IPython.display import display

    picture = {"image/png": _png(figure, dpi=110), "text/plain": alt}
    display(picture, metadata={"image/png": {"alt": alt}, "alt": alt}, raw=True)


def slider(
    draw: Callable[[Any], Figure], values: Sequence[Any], label: str, alt: str, start: int = 0
) -> None:
    """Display ``draw(value)`` with a slider over `values`. The frames are stored, so it needs no kernel.

    `label` is a format such as ``"τ = {:g}"``, and `start` is the index of the frame shown first.
    """
    from IPython.display import display

    frames = [[label.format(v), f"data:image/png;base64,{_png(draw(v), dpi=90)}"] for v in values]
    move = (
        "const box = this.closest('.qkd-slider'), frame = JSON.parse(box.dataset.frames)[this.value];"
        "box.querySelector('output').textContent = frame[0]; box.querySelector('img').src = frame[1];"
    )
    page = (
        f'<div class="qkd-slider" data-frames="{html.escape(json.dumps(frames))}">'
        f'<img src="{frames[start][1]}" alt="{html.escape(alt)}" style="max-width: 100%"><br>'
        f'<label><input type="range" min="0" max="{len(frames) - 1}" value="{start}" oninput="{move}" '
        f'style="width: 50%; vertical-align: middle"> <output>{html.escape(frames[start][0])}</output>'
        "</label></div>"
    )
    display({"text/html": page, "text/plain": alt}, raw=True)


def learning_curves(histories: Mapping[str, pd.DataFrame]) -> Figure:
    """Test accuracy and the cross-entropy by epoch, for each named `Run.history`."""
    with plt.rc_context(STYLE):  # type: ignore[arg-type]
        figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2))
        for (name, history), line in zip(histories.items(), ["-", "--", ":", "-."] * len(histories)):
            look = {"color": ARMS.get(name), "linestyle": line, "label": name.replace("$", r"\$")}
            measured = history.dropna(subset="test_accuracy")
            left.plot(measured.epoch, measured.test_accuracy, marker=".", **look)
            right.plot(history.epoch, history.student_loss, marker=".", **look)
        left.set(xlabel="epoch", ylabel="test accuracy")
        left.yaxis.set_major_formatter(PercentFormatter(1))
        right.set(xlabel="epoch", ylabel="cross-entropy on the training set", yscale="log")
        for axes in left, right:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        left.legend(left.lines, [line.get_label() for line in left.lines])
    return figure


def intervals(axes: Axes, effects: pd.DataFrame, xlabel: str) -> None:
    """Draw a table of `statistics.effects`. A dot is hollow where its interval holds zero."""
    for place, row in enumerate(effects.itertuples()):
        measurable = row.low > 0 or row.high < 0
        axes.plot([row.low, row.high], [place, place], color=BLUE)
        axes.plot(row.effect, place, "o", color=BLUE, markerfacecolor=BLUE if measurable else "white")
    names = [", ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in effects.index]
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    axes.set(xlabel=xlabel, ylim=(len(names) - 0.5, -0.5))


def headline(runs: pd.DataFrame) -> Figure:
    """The book's main result, from the table of the experiment "reproduction": one dot for each seed."""
    taught = runs.alpha < 1
    runs = runs.assign(arm=taught.map({True: "with teacher", False: "without teacher"}))
    runs = runs[(runs.case == "default") | ((runs.case == "control") & taught)]
    runs = runs.assign(arm=runs.arm.mask(runs.case == "control", "classical control"))
    names = ["photonic student, no teacher", "photonic student, distilled", "no circuit, distilled"]
    with plt.rc_context(STYLE):  # type: ignore[arg-type]
        figure, panels = plt.subplots(1, 4, figsize=(8.4, 1.9), sharey=True)
        groups = runs.sort_values("data", ascending=False, kind="stable").groupby(
            ["data", "n_train"], sort=False
        )
        for axes, ((data, size), rows) in zip(panels, groups):
            for place, arm in enumerate(["without teacher", "with teacher", "classical control"]):
                values = 100 * rows[rows.arm == arm].test_accuracy
                axes.plot(values, [place] * len(values), "o", color=ARMS[arm], alpha=0.6, markersize=5)
                axes.text(values.mean(), place - 0.2, f"{values.mean():.1f}", ha="center")
            title = f"{'MNIST' if data == 'mnist' else 'Fashion'}, {size:,}"
            axes.set(title=title, xlabel="test accuracy, %", ylim=(2.4, -0.7), xmargin=0.15)
            axes.locator_params(axis="x", nbins=3, steps=[1, 2, 5, 10])
            axes.set_yticks(range(3), names)
    return figure


def _png(figure: Figure, dpi: int) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, facecolor="white")
    plt.close(figure)
    return base64.b64encode(buffer.getvalue()).decode()
