"""The one progress bar."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(total: int, unit: str, show: bool, initial: int = 0) -> Any:
    """A text bar with the time left. It needs no widgets."""
    layout = "{percentage:3.0f}% {bar:20} {unit} {n}/{total}, {remaining} left{postfix}"
    live = sys.stdout.isatty() or "ipykernel" in sys.modules  # a log file cannot redraw a line
    return tqdm(
        total=total,
        initial=initial,
        unit=unit,
        disable=not (show and live),
        file=sys.stdout,
        bar_format=layout,
    )
