"""CSV files."""

import csv

import pandas as pd
import pytest

from qkdlib._support.spreadsheet import write_csv


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", "+a", "-a", "@a", "\t=a", "-3", "$a_1$", "crème, brûlée"]
    counts = pd.array([-1, None] * 4, "Int64")
    write_csv(pd.DataFrame({"=name": names, "count": counts, "share": -0.5}), tmp_path / "t.csv")
    with open(tmp_path / "t.csv", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "count", "share"]
    assert [row[0] for row in rows] == [f"'{name}" for name in names[:5]] + names[5:]
    assert [row[1:] for row in rows[:2]] == [["-1", "-0.5"], ["", "-0.5"]]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_csv(pd.DataFrame({"a": [1]}), tmp_path / "t.csv")
    with pytest.raises(UnicodeEncodeError):
        write_csv(pd.DataFrame({"a": ["fine", "\ud800"]}, dtype=object), tmp_path / "t.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a\n1\n"]
