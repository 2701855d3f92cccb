"""Drawings of the framework, of a circuit, and of a state of light. None needs TensorFlow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from ._support.checks import positive
from .photonic.wigner import wigner
from .plots import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY

COLOURS = {"orange": ORANGE, "sky": SKY, "green": GREEN, "pink": PINK}


def draw_circuit(gates: Any, title: str = "") -> Figure:
    """Draw a circuit, or a list of gates, from left to right, on one wire for each mode or qubit.

    Brackets mark a circuit's encoder and layers. A CNOT has ● on its control and ⊕ on its target.
    A `Circuit` of your own is drawn from its `gates` if it has that attribute, and else as its three stages.

    >>> from qkdlib.photonic.gates import encoder_gates
    >>> figure = draw_circuit(encoder_gates(2), "The encoder")
    >>> [text.get_text() for text in figure.axes[0].texts][:4]
    ['mode 0', 'mode 1', 'S', 'r, φ']
    """
    if hasattr(gates, "n_inputs") and not getattr(gates, "gates", None):
        return _draw_stages(gates, title)
    circuit, gates = gates, getattr(gates, "gates", gates)
    if not (isinstance(gates, Sequence) and gates and all(hasattr(gate, "look") for gate in gates)):
        raise ValueError(
            f"Draw a circuit, or a list of one or more Gates like encoder_gates(2); got {gates!r}."
        )
    width, depth = getattr(circuit, f"{gates[0].WIRE}s", 1), 0
    columns, spans = [], []
    for name, part in _parts(circuit) or [("", gates)]:
        if part := [gate for gate in part if gate.wires]:  # a global phase has no place on a wire
            columns += [depth + column for column in _columns(part)]
            spans += [(name, depth, max(columns))] if name else []
            width, depth = max(width, *(max(gate.wires) + 1 for gate in part)), max(columns) + 1
    figure, axes = _canvas((-1.8, depth), (width - (0 if spans else 0.5), -0.9 if title else -0.5), 0.62)
    for wire in range(width):
        axes.plot([-0.8, depth - 0.2], [wire, wire], color="black", linewidth=1, zorder=0)
        axes.text(-0.9, wire, f"{gates[0].WIRE} {wire}", ha="right", va="center", size=9)
    for name, first, last in spans:
        ends, drop = [first - 0.36, last + 0.36], width - np.array([0.53, 0.43, 0.43, 0.53])
        axes.plot(np.repeat(ends, 2), drop, color=GREY, linewidth=1)
        axes.text((first + last) / 2, width - 0.23, name, ha="center", va="center", size=9)
    for gate, column in zip((gate for gate in gates if gate.wires), columns):
        (colour, symbols, marks), top, bottom = gate.look, min(gate.wires), max(gate.wires)
        _box(
            axes,
            (column, (top + bottom) / 2),
            (0.72, bottom - top + 0.72),
            COLOURS[colour],
            gate.kind,
            symbols,
        )
        for mark, wire in zip(marks, gate.wires):  # where the box alone does not tell its two ports
            axes.text(column, wire, mark, ha="center", va="center", size=10 if mark.isalpha() else 13)
    axes.text((depth - 1) / 2, -0.65, title, ha="center", va="center", size=10, parse_math=False)
    return figure


def _parts(circuit: Any) -> list[tuple[str, Sequence[Any]]]:
    """Each use of the encoder and of the layer, named and in order; none unless the gates come in those."""
    if not (getattr(circuit, "layer", None) and hasattr(circuit, "reupload")):
        return []
    parts = [("encoder", circuit.encoder)]
    for k in range(circuit.layers):
        parts += [("encoder", circuit.encoder)] * (0 < k < circuit.uploads)
        parts.append((f"layer {k + 1}", circuit.layer))
    return parts


def _draw_stages(circuit: Any, title: str) -> Figure:
    figure, axes = _canvas((-1, 7), (0.6, -0.9 if title else -0.6), inches=0.76)
    inside = f"{circuit.dimension} amplitudes, {circuit.count_params()} weights"
    _box(axes, (0, 0), (1.4, 0.8), GREY, "inputs", str(circuit.n_inputs))
    _box(axes, (3, 0), (3.4, 0.8), GREEN, type(circuit).__name__, inside)
    _box(axes, (6, 0), (1.4, 0.8), GREY, "outputs", str(circuit.n_outputs))
    for x in 0.7, 4.7:
        _arrow(axes, (x, 0), (x + 0.6, 0))
    axes.text(3, -0.65, title, ha="center", va="center", size=10, parse_math=False)
    return figure


def draw_framework() -> Figure:
    """Draw the teacher, the hybrid student, and the loss that joins them.

    >>> "teacher" in [text.get_text() for text in draw_framework().axes[0].texts]
    True
    """
    figure, axes = _canvas((-0.8, 11.1), (4.35, -0.55), inches=0.76)
    boxes = [
        ((0.0, 1.0), (1.3, 0.9), GREY, "image", "784 pixels"),
        ((4.2, 0.0), (2.6, 0.8), BLUE, "teacher", "a trained CNN, frozen"),
        ((1.8, 2.0), (1.3, 0.9), GREY, "front end", "dense layers"),
        ((3.4, 2.0), (1.3, 0.9), GREEN, "encoder", "sets the gates"),
        ((5.0, 2.0), (1.3, 0.9), GREEN, "layers", "K∘D∘U∘S∘U"),
        ((6.6, 2.0), (1.3, 0.9), GREEN, "readout", "measures"),
        ((8.2, 2.0), (1.3, 0.9), GREY, "head", "linear"),
        ((10.1, 0.0), (1.7, 0.8), RED, "(1 − α) τ² KL", "match the teacher"),
        ((10.1, 3.85), (1.7, 0.8), RED, "α CE", "match the label"),
        ((0.0, 3.85), (1.3, 0.8), GREY, "label", "its class"),
    ]
    for box in boxes:
        _box(axes, *box)
    axes.fill([1, 9, 9, 1], [1, 1, 3.05, 3.05], fill=False, edgecolor=GREY, linestyle="--", linewidth=1)
    axes.text(1.15, 1.25, "student", va="center", size=10, weight="bold")
    axes.plot([2.75, 2.75, 7.25, 7.25], [2.53, 2.63, 2.63, 2.53], color=GREEN, linewidth=1)
    axes.text(5.0, 2.82, "photonic circuit", ha="center", va="center", size=9)
    _arrow(axes, (0, 0.55), (0, 0), (2.9, 0))
    _arrow(axes, (0, 1.45), (0, 2), (1.15, 2))
    for x in 2.45, 4.05, 5.65, 7.25:
        _arrow(axes, (x, 2), (x + 0.3, 2))
    _arrow(axes, (5.5, 0), (9.25, 0))
    _arrow(axes, (8.85, 2), (10.1, 2), (10.1, 0.4))
    _arrow(axes, (10.1, 2), (10.1, 3.45))
    _arrow(axes, (0.65, 3.85), (9.25, 3.85))
    for x, y, words in (7.4, -0.18, "teacher's logits"), (9.55, 1.82, "logits"):
        axes.text(x, y, words, ha="center", va="center", size=8.5)
    axes.text(7.4, 3.55, "loss = α CE + (1 − α) τ² KL", ha="center", va="center", size=8.5)
    return figure


def draw_wigner(axes: Axes, state: np.ndarray, title: str = "", reach: float = 5.0) -> AxesImage:
    """Draw the Wigner function of one mode on `axes`, for x and p within ±`reach`.

    Blue is positive and red negative. Every drawing has the same scale, ±1/2π, which no state exceeds.

    >>> draw_wigner(Figure().subplots(), np.array([0, 1]), "one photon").get_array().min().round(3)
    np.float64(-0.159)
    """
    grid, step = np.linspace(-positive("reach", reach), reach, 81, retstep=True)
    edge, peak = reach + step / 2, 1 / (2 * np.pi)
    axes.set(xlabel="$x$", ylabel="$p$", title=title)
    for line in axes.axhline, axes.axvline:
        line(0, color=GREY, linewidth=0.4)
    values = wigner(state, grid, grid)
    return axes.imshow(
        values, "RdBu", vmin=-peak, vmax=peak, origin="lower", extent=(-edge, edge, -edge, edge)
    )


def _columns(gates: Sequence[Any]) -> list[int]:
    """The first free column for each gate. Neighbours of one kind on different modes line up."""
    free: dict[int, int] = {}
    columns: list[int] = []
    for index, gate in enumerate(gates):
        span = range(min(gate.wires), max(gate.wires) + 1)
        follows = index and gates[index - 1].kind == gate.kind
        earliest = columns[-1] if follows else max(free.values(), default=0)
        columns.append(max(earliest, *(free.get(mode, 0) for mode in span)))
        free.update(dict.fromkeys(span, columns[-1] + 1))
    return columns


def _canvas(xlim: tuple[float, float], ylim: tuple[float, float], inches: float) -> tuple[Figure, Axes]:
    """A blank figure on which one unit is `inches` long, with y running downwards."""
    figure = Figure((inches * (xlim[1] - xlim[0]), inches * (ylim[0] - ylim[1])))
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=xlim, ylim=ylim)
    axes.set_axis_off()
    return figure, axes


def _box(axes: Axes, centre: Any, size: Any, colour: str, name: str, note: str) -> None:
    (x, y), corners = centre, np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    tint = 0.75 + 0.25 * np.array(to_rgba(colour))  # opaque, to hide the wire behind it
    axes.fill(*(centre + size * corners).T, facecolor=tint, edgecolor=colour, linewidth=1.2)
    points = 8.5 if len(name) > 3 and size[0] < 1 else 10  # "CNOT" must fit a gate's box
    axes.text(x, y - 0.12 * bool(note), name, ha="center", va="center", size=points, weight="bold")
    axes.text(x, y + 0.17, note, ha="center", va="center", size=8.5)


def _arrow(axes: Axes, *points: tuple[float, float]) -> None:
    axes.plot(*zip(*points[:-1]), color="black", linewidth=1)
    style = {"arrowstyle": "-|>", "color": "black", "linewidth": 1, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", points[-1], points[-2], arrowprops=style)
