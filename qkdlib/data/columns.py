"""A table's columns of numbers, dates and text, with gaps, as the numbers that a network takes."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .arrays import check_inputs_size, table_dtype

GAPS = ("", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "<na>")
TRUTHS = {"true": "1", "false": "0"}
ISO_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"
DRESSED = r"[-−+(]?[$€£¥]?\s?[-−]?\d[\d.,'’\s]*(%|[$€£¥)])?|\d+([-/.])\w+\2\d+.*"  # 1,234; $5; 1/2/24
MAX_CATEGORIES = 1000


class Column(NamedTuple):
    """How one column is encoded. Text becomes a 0 or 1 for each category; a date, seconds since 1970."""

    name: str
    kind: str  # "number", "date" or "text"
    fill: float = 0.0  # for a gap among numbers: their mean in training. A gap in text is all zeros.
    marks_gaps: bool = False  # whether a second column says where the gaps were, as training had some
    categories: Sequence[str] = ()
    untrained: Sequence[str] = ()  # categories that our split left only to held-out rows; they count as gaps
    written: Sequence[Any] = ()  # how the table first wrote each category, and last a gap

    @property
    def features(self) -> list[str]:
        if self.kind == "text":
            return [f"{self.name}={category}" for category in self.categories]
        return [self.name, f"{self.name} is missing"][: 1 + self.marks_gaps]


def to_text(columns: Sequence[Column]) -> str | None:
    return json.dumps(columns) if columns else None


def from_text(text: str | None) -> tuple[Column, ...]:
    return tuple(Column(*facts) for facts in json.loads(text or "[]"))


def plain(text: Any) -> str:
    """Text with its accents in one encoding, and single spaces between its words."""
    return " ".join(unicodedata.normalize("NFC", str(text)).split())


def named(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """The frame with its columns' names as text, each of which must occur once."""
    frame = frame.rename(columns=plain)
    if frame.empty:
        raise ValueError(f"{name} is empty: its shape is {frame.shape}.")
    if (twice := frame.columns.duplicated()).any():
        raise ValueError(f"{name} has two columns named {frame.columns[twice][0]!r}. Rename one.")
    return frame


def describe(frames: Sequence[pd.DataFrame], training: np.ndarray) -> tuple[tuple[Column, ...], str]:
    """Each column's encoding, from the first frame where `training`, and the dtype that they need."""
    used = np.append(training, np.zeros(sum(map(len, frames[1:])), bool))
    columns, dtype, weights = [], "float32", np.float64(used)
    for name in frames[0]:
        kind, values = _read(pd.concat([frame[name] for frame in frames]) if frames[1:] else frames[0][name])
        present = used & ~(gaps := pd.isna(values))
        if not present.any():
            raise ValueError(f"The column {name!r} has only gaps (NaN) in the training rows. Leave it out.")
        if kind == "text":
            if (count := len(values.categories)) > min(MAX_CATEGORIES, max(20, len(values) / 2)):
                raise ValueError(
                    f"The column {name!r} has {count:,} different texts in {len(values):,} rows, as names or "
                    "identifiers do. Leave it out (load_data takes ignore=), or group its values."
                )
            known = values.categories[np.flatnonzero(np.bincount(values.codes[present]))]
            codes = pd.Series(values.codes[: len(training)]).drop_duplicates()
            first = dict(zip(codes, codes.index))
            cells = [
                frames[0][name].iloc[first[k]] if k in first else None
                for k in (*values.categories.get_indexer(known), -1)
            ]
            written = json.loads(pd.Series(cells, dtype=object).to_json(orient="values", default_handler=str))
            untrained = values.categories[codes[codes >= 0]].difference(known)
            columns.append(Column(name, kind, 0.0, False, list(known), list(untrained), written))
        else:
            count = int(np.count_nonzero(present))
            mean = np.einsum("i,i", np.where(gaps, 0, values) if gaps.any() else values, weights) / count
            columns.append(Column(name, kind, float(mean), bool(count < np.count_nonzero(used))))
            high, low = np.nanmax(values), np.nanmin(values)
            if max(high, -low) > min(2**24, high - low):  # else its spread dwarfs any rounding
                dtype = max(dtype, table_dtype([values[~np.isnan(values), None]]))
    return tuple(columns), dtype


def encode(columns: Sequence[Column], frame: pd.DataFrame, dtype: str, name: str = "The table") -> np.ndarray:
    """The frame's rows as numbers. Columns are matched by name, and any others are left alone."""
    frame = named(frame, name)
    if missing := [column.name for column in columns if column.name not in frame]:
        raise ValueError(f"{name} lacks the column(s) {missing[:5]}, which the training data had. Add them.")
    shape = len(frame), sum(len(column.features) for column in columns)
    check_inputs_size(name, shape)
    numbers = np.empty(shape, dtype, "F")
    places = iter(numbers.T)
    for column in columns:
        values = _read(frame[column.name], column.kind)[1]
        if column.kind != "text":
            place = next(places)
            place[:] = values
            place[gaps := np.isnan(place)] = column.fill
            if column.marks_gaps:
                next(places)[:] = gaps
            continue
        if len(new := values.categories.difference([*column.categories, *column.untrained])):
            raise ValueError(
                f"The column {column.name!r} has the category {new[0]!r}, which the training data lacked. "
                f"Use one of {list(column.categories)[:8]}, or leave a gap."
            )
        for category in column.categories:
            next(places)[:] = values == category
    return numbers


def decode(columns: Sequence[Column], numbers: np.ndarray) -> pd.DataFrame:
    """The table again, for a teacher that was fitted on it. Blended rows get their largest category."""
    table, start = {}, 0
    for column in columns:
        block = numbers[:, start : (start := start + len(column.features))]
        if column.kind == "text":
            cells = np.array([np.nan if cell is None else cell for cell in column.written], object)
            values = pd.Series(cells[np.where(block.max(1) > 0, block.argmax(1), -1)]).infer_objects()
        else:
            values = pd.Series(block[:, 0]).where(block[:, 1:].sum(1) < 0.5)
        table[column.name] = pd.to_datetime(values, unit="s") if column.kind == "date" else values
    return pd.DataFrame(table)


def _read(series: pd.Series, kind: str | None = None) -> tuple[str, Any]:
    """A column's kind, unless that is known, and its values: float64, or categories. NaN is a gap."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        kind = kind or "text"
    if series.dtype.kind in "biuf" and kind in (None, "number"):
        return "number", _finite(series, series.to_numpy("float64", na_value=np.nan))
    if series.dtype.kind in "cm":
        raise ValueError(f"The column {series.name!r} holds {series.dtype}. Turn it into real numbers.")
    try:
        codes, distinct = pd.factorize(series)  # each different value is read once
    except TypeError as error:
        raise ValueError(f"The column {series.name!r} holds lists. Give each value a column.") from error
    words, numbers = _words_and_numbers(distinct)
    kind = kind or _kind(words, numbers)
    if kind == "text":
        places, categories = pd.factorize(words, sort=True)
        return kind, pd.Categorical.from_codes(np.append(places, -1)[codes], categories)
    if kind == "date":
        dates = pd.to_datetime(words, format="ISO8601", utc=True, errors="coerce")
        numbers = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy("float64")
    if (odd := words.notna().to_numpy() & np.isnan(numbers)).any():
        word, row = words[odd.argmax()], series.index[(codes == odd.argmax()).argmax()]
        raise ValueError(
            f"The column {series.name!r} has {word!r} in row {row}, which is no plain {kind}. Write numbers "
            "as 1234.5 and dates as 2024-12-31, and leave a gap empty; or make the column categorical."
        )
    return kind, _finite(series, np.append(numbers, np.nan)[codes])


def kind_of(distinct: Iterable[Any]) -> str:
    """The kind of a column that has these different values."""
    return _kind(*_words_and_numbers(distinct))


def _words_and_numbers(distinct: Iterable[Any]) -> tuple[pd.Series, np.ndarray]:
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in distinct)  # 1.0 is 1
    words = pd.Series(list(map(plain, whole)), dtype=object)
    words = words.mask(words.str.lower().isin(GAPS))
    return words, pd.to_numeric(words.str.lower().replace(TRUTHS), errors="coerce").to_numpy("float64")


def _kind(words: pd.Series, numbers: np.ndarray) -> str:
    """What most of the different values are. Numbers with a word among them are numbers, and so an error."""
    if words.str.fullmatch(ISO_DATE, na=False).sum() > words.count() / 2:
        return "date"
    numeric = words.str.fullmatch(DRESSED, na=False) | ~np.isnan(numbers)
    return "number" if numeric.sum() > words.count() / 2 else "text"


def _finite(series: pd.Series, values: np.ndarray) -> np.ndarray:
    if max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= 2**53:
        large = abs(values) >= 2**53
        if (infinite := abs(values) > np.finfo("float32").max).any():
            row = series.index[infinite.argmax()]
            raise ValueError(f"The column {series.name!r} is infinite in row {row}. Make that a gap.")
        if series[large].nunique() > len(np.unique(values[large])):
            raise ValueError(
                f"Even float64 cannot tell apart the whole numbers in the column {series.name!r}. "
                "Subtract its smallest value, or leave it out."
            )
    return values
