"""Tables that a spreadsheet can open safely."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from .files import replacing


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write a table as UTF-8, all at once or not at all.

    Text that a spreadsheet would run as a formula, such as a class named ``=1+1``, gets an
    apostrophe before it. Numbers are left alone.
    """
    rows = [[_as_text(cell) for cell in row] for row in table.itertuples(index=False)]
    safe = pd.DataFrame(rows, columns=[_as_text(name) for name in table.columns], dtype=object)
    with replacing(path) as draft:
        safe.to_csv(draft, index=False, encoding="utf-8")


def _as_text(cell: Any) -> Any:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula and not re.fullmatch(r"-\d+(\.\d+)?", cell) else cell
