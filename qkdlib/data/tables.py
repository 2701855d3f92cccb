"""Read a CSV, TSV or Excel table, as people save them."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import pandas as pd

from .._support.checks import one_of
from .._support.files import reading
from .arrays import MAX_VALUES
from .columns import GAPS, kind_of, named, plain

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm")
NO_ANSWER = ("", "?", "NA", "N/A", "#N/A", "NULL", "null")  # as a label; "-" and "None" can be classes
HEAD = 200  # so many lines are looked at for the header, the separator and the decimal mark


def read_table(path: Path, wanted: Sequence[str], as_text: Sequence[str] = ()) -> pd.DataFrame:
    """The table whose header is the first row that names one of `wanted`. Rows are indexed by their line.

    Empty rows and nameless empty columns are dropped, and so is a nameless first column: the index that
    pandas and R write. The columns `as_text` are kept as they are written.
    """
    with reading(path, "a table"), _opened(path, wanted) as file, warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # a row that is too long
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `columns` names the odd cell
        try:
            lines = list(itertools.islice(file, HEAD))
            start, separator, rows = _header(lines, wanted)
            if path.stat().st_size * sum(map(len, rows)) > MAX_VALUES * len("".join(lines)):
                raise ValueError(f"it has more than the limit of {MAX_VALUES:,} values; use fewer rows")
            names, spelling = list(map(plain, rows[0])), {name.casefold(): name for name in wanted}
            names = [
                name if spelling.get(name.casefold()) in names else spelling.get(name.casefold(), name)
                for name in names
            ]
            if rows[1:] and all(len(row) == len(names) + 1 and row[-1] for row in rows[1:] if row):
                names.insert(0, "")  # R's write.table gives the index no cell in the header
            commas = _has_decimal_commas(separator, rows[1:])
            gaps = (
                [*GAPS, *map(str.upper, GAPS), "NaN"] if commas else ["", "NA", "N/A", "NaN", "nan", "NULL"]
            )
            text = [k for k, name in enumerate(names) if name in as_text]
            worded = [k for k in _worded(rows[1:]) if k < len(names) and k not in text]
            file.seek(0)
            table = pd.read_csv(
                file if isinstance(file, io.StringIO) else path,  # with a path, pandas uses every core
                sep=separator,
                decimal="," if commas else ".",
                skiprows=start + 1,
                header=None,
                names=range(len(names)),
                index_col=False,
                dtype=dict.fromkeys(text + worded, "category"),  # far quicker than a string a cell
                na_values={k: [""] if k in text else gaps for k in range(len(names))},
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=any(f'{separator} "' in line for line in lines),
            )
            table.index += start + 2
            for k in worded:
                if kind_of(table[k].cat.categories) != "text":
                    table[k] = table[k].astype(object)
            if table.iloc[:, -1].isna().any():  # pandas does not tell a gap from a missing cell
                file.seek(0)
                table = table.drop(list(_empty_rows(file, separator, start + 1, names)), errors="ignore")
        except UnicodeDecodeError as error:
            raise ValueError("it is not in UTF-8; save it as CSV UTF-8, or as .xlsx") from error
    for k in [k for k, name in enumerate(names) if not name or re.fullmatch(r"Unnamed: \d+(\.\d+)?", name)]:
        if table[k].notna().any() and (k or table[k].dropna().duplicated().any()):
            raise ValueError(f"Column {k + 1} of {path} has values but no name. Name it, or delete it.")
        del table[k]
    return named(table.rename(columns=names.__getitem__), str(path))


def read_labelled(
    path: Path, label: str | None, ignore: Sequence[str], categorical: Sequence[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """A table's inputs, and its labels."""
    if label is None:
        with reading(path, "a table"), _opened(path, []) as file:
            first = file.readline().strip()[:120]
        raise ValueError(
            f"Say which column of {path} has the classes, with label= or --label. It starts: {first}"
        )
    table = read_table(path, [label := plain(label)], [label, *categorical])
    labels = table.pop(label)
    if (
        gaps := labels.isna()
        | labels.isin([word for word in labels.cat.categories if plain(word) in NO_ANSWER])
    ).any():
        raise ValueError(
            f"Row {gaps.idxmax()} of {path} has no {label!r}. Fill it in, delete the row, or write -1 there "
            "for the teacher alone to label it."
        )
    words = list(map(plain, labels.cat.categories))
    if all(re.fullmatch(r"-?\d+([.,]0+)?", word) for word in words):  # as a column of floats is saved
        words = [re.sub(r"[.,]0+", "", word) for word in words]
    elif {word.lower() for word in words} <= {"true", "false"}:
        words = [word.capitalize() for word in words]
    if label in words and (table[labels == label].astype(str) == table.columns).any(axis=None):
        raise ValueError(f"{path} repeats its header among its rows. Delete the repeats.")
    for name in (*ignore, *categorical):
        one_of("column", name, table.columns)
    table = table.drop(columns=list(ignore))
    return table, labels.map(dict(zip(labels.cat.categories, words)))


def _opened(path: Path, wanted: Sequence[str]) -> IO[str]:
    if not path.suffix.lower().startswith(".xls"):
        return open(path, encoding="utf-8-sig", newline="")
    sheets = pd.read_excel(path, None, header=None, dtype=object, keep_default_na=False)
    sheets = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    fitting = [name for name, sheet in sheets.items() if sheet.head(HEAD).isin(wanted).any(axis=None)]
    if len(fitting) > 1:
        raise ValueError(f"each of the sheets {fitting} could be the table; save the right one alone")
    return io.StringIO(sheets[(fitting or list(sheets))[0]].to_csv(header=False, index=False), newline="")


def _header(lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[list[str]]]:
    """The number of rows above the header, the separator, and the first rows from the header on."""
    found, folded = [], set(map(str.casefold, wanted))
    for separator in ",;\t|":
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t"))
        matches = [len({plain(cell).casefold() for cell in row} & folded) for row in rows]
        if any(matches):
            start = max(range(len(rows)), key=lambda k: (matches[k], sum(map(bool, rows[k])) > 1))  # no title
            found.append((len(rows[start]), start, separator, rows[start:]))
    if not found:
        first = lines[0].strip()[:120] if lines else "nothing"
        raise ValueError(
            f"no row names the column {wanted[0]!r}; check that name. The file starts with {first}"
        )
    return max(found, key=lambda candidate: candidate[0])[1:]


def _worded(rows: list[list[str]]) -> list[int]:
    """The columns that start with words, and without a digit."""
    columns = ("".join(cells) for cells in itertools.zip_longest(*rows, fillvalue=""))
    return [k for k, cells in enumerate(columns) if cells.strip() and not re.search(r"\d", cells)]


def _empty_rows(file: IO[str], separator: str, header: int, names: list[str]) -> Iterator[int]:
    """The lines that hold nothing. One that ends early may have been cut off, or have lost a separator."""
    width = max(k for k, name in enumerate(names) if name) + 1
    for line, row in itertools.islice(enumerate(csv.reader(file, delimiter=separator), 1), header, None):
        if not "".join(row).strip():
            yield line
        elif len(row) < width:
            raise ValueError(f"row {line} has {len(row)} of {width} cells; complete it, or delete it")


def _has_decimal_commas(separator: str, rows: list[list[str]]) -> bool:
    """1,234 could be a thousand, except where the comma has made way for a semicolon."""
    commas, points = (
        [
            cell
            for row in rows
            for cell in map(str.strip, row)
            if re.fullmatch(rf"-?\d+{mark}\d+([eE]\S+)?", cell)
        ]
        for mark in (",", r"\.")
    )
    thousands = [
        all(re.fullmatch(r"-?[1-9]\d?\d?[.,]\d{3}", cell) for cell in cells) for cells in (commas, points)
    ]
    if points and thousands[1] and (separator == ";" or not thousands[0]):
        raise ValueError(f"{points[0]} could be thousands or a fraction; save the numbers without separators")
    return bool(commas) and not points and (separator == ";" or not thousands[0])
