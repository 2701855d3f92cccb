"""Tables with text, dates and gaps, from files as people save them and from DataFrames."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qkdlib import Dataset, load_data
from qkdlib.data.columns import decode, encode
from qkdlib.data.tables import read_table

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "length": pd.Series(rng.normal(20, 9, 40).round(2)).mask(np.arange(40) % 9 == 3),
        "mass": rng.integers(900, 6000, 40),
        "island": rng.choice(["Biscoe", "Dream, isle", "Açores"], 40),
        "ringed": rng.random(40) < 0.5,
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**7, 40), "s"),
        "species": rng.choice(["None", "Adélie"], 40),
    }
)
CLEAN = FRAME.to_csv(index=False)
X, Y = FRAME.drop(columns="species"), FRAME.species


def load(tmp_path, text, **options):
    (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_data(tmp_path / "table.csv", **{"label": "species"} | options)


def same(data, other):
    assert (data.class_names, data.feature_names) == (other.class_names, other.feature_names)
    for part in "x_train", "y_train", "x_test", "y_test":
        np.testing.assert_array_equal(getattr(data, part), getattr(other, part))


def test_each_kind_of_column_has_the_right_numbers():
    rows = [[1.0, "a", True, "1970-01-02"], [None, "b", False, None], [5.0, None, None, "1970-01-04"]]
    test = pd.DataFrame([[None, "?", True, "1970-01-01"]], columns=list("ntbd"))
    data = Dataset.from_arrays(pd.DataFrame(rows, columns=list("ntbd")), [0, 1, 0], test, [1])
    assert data.feature_names == ("n", "n is missing", "t=a", "t=b", "b", "b is missing", "d", "d is missing")
    day = 86_400
    assert data.x_train.tolist() == [
        [1, 0, 1, 0, 1, 0, day, 0],
        [3, 1, 0, 1, 0, 0, 2 * day, 1],
        [5, 0, 0, 0, 0.5, 1, 3 * day, 0],
    ]
    assert data.x_test.tolist() == [[3, 1, 0, 0, 1, 0, 0, 0]]  # only the training rows decide
    for form in rows, np.array(rows, object):
        assert np.array_equal(
            Dataset.from_arrays(form, [0, 1, 0], test.to_numpy(), [1]).x_train, data.x_train
        )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        FRAME.to_csv(),
        FRAME.to_csv(index=False, sep="\t"),
        FRAME.to_csv(index=False, sep=";", decimal=","),
        FRAME.to_csv(index=False, sep=";", decimal=",", na_rep="#N/A"),
        FRAME.to_csv(index_label=False),
        FRAME.to_csv(index=False, na_rep="?", quoting=1),
        "Table 1: species\n\n" + CLEAN + ",,,,,\n\n",
        "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("True", "TRUE").replace("species", " Species ").replace("m, i", "m,\xa0i"),
    ],
    ids="clean windows index tabs decimal-comma its-gaps R quoted title sep-line trailing spelling".split(),  # noqa: SIM905
)
def test_a_file_as_people_save_it_equals_the_frame(tmp_path, text):
    same(load(tmp_path, text), Dataset.from_arrays(X, Y))


def test_a_workbook_equals_the_frame(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="about")
        FRAME.to_excel(book, sheet_name="birds", index=False, startrow=2, startcol=1)
    same(load_data(tmp_path / "book.xlsx", label="species"), Dataset.from_arrays(X, Y))
    with pd.ExcelWriter(tmp_path / "book.xlsx", mode="a") as book:
        FRAME.to_excel(book, sheet_name="more birds")
    with pytest.raises(ValueError, match="more birds"):
        load_data(tmp_path / "book.xlsx", label="species")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"label": None}, "--label.*length,mass"),
        (CLEAN, {"label": "kind"}, "no row names the column 'kind'"),
        (CLEAN, {"ignore": ["mas"]}, "Did you mean 'mass'"),
        (CLEAN.encode("cp1252"), {}, "not in UTF-8"),
        (CLEAN.replace("mass", "length"), {}, "two columns named 'length'"),
        (CLEAN.replace("mass", ""), {}, "Column 2 .* no name"),
        (CLEAN + CLEAN, {}, "repeats its header"),
        (CLEAN + "1,1,Biscoe,True,2024-01-01,NA\n", {}, "Row 42 .* no 'species'"),
        (FRAME.assign(mass=[1, 2, "more", "more"] * 10).to_csv(), {}, "'more' in row 4.*categorical"),
        (CLEAN + "Total,1,,,,\n", {}, "Row 42 .* no 'species'"),
        (CLEAN + "1,2,3,4,5,6,7\n", {}, "line 42"),
        (CLEAN + "1.5,2\n", {}, "row 42 has 2 of 6 cells"),
        (CLEAN + "1,heavy,Biscoe,True,2024-01-01,None\n", {}, "'mass' has 'heavy' in row 42"),
        (CLEAN + "1,1,Biscoe,True,01/02/2024,None\n", {}, "'01/02/2024' in row 42"),
        (FRAME.assign(mass=FRAME.mass.map("{:,}".format)).to_csv(), {}, "'mass' has '.,...'"),
        (
            FRAME.assign(mass=FRAME.mass.map("{:_}".format)).to_csv(sep=";", decimal=",").replace("_", "."),
            {},
            "thousands",
        ),
        (FRAME.assign(name=[f"bird {k}" for k in range(40)]).to_csv(), {}, "'name' has 40 different texts"),
    ],
    ids=range(17),
)
def test_an_unclear_file_gets_one_line(tmp_path, text, options, message):
    with pytest.raises(ValueError, match=message) as error:
        load(tmp_path, text, **options)
    assert "\n" not in str(error.value)


def test_labels_are_read_as_written_and_columns_can_be_left_out(tmp_path):
    for labels, names in (
        (["1.0", "2"], ("1", "2")),
        (["TRUE", "false"], ("False", "True")),
        (["species", "01"], ("01", "species")),
    ):
        data = load(tmp_path, FRAME.assign(species=labels * 20).to_csv(), ignore=["island", "seen", "length"])
        assert (data.class_names, data.feature_names) == (names, ("mass", "ringed"))


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.permutations(list(FRAME)), st.lists(st.integers(0, 39), min_size=1, max_size=5))
def test_any_rows_in_any_order_of_columns_encode_alike_and_decode(order, rows):
    columns = Dataset.from_arrays(X, Y).columns
    whole = encode(columns, X, "float64")
    np.testing.assert_array_equal(encode(columns, FRAME.iloc[rows][order], "float64"), whole[rows])
    np.testing.assert_array_equal(encode(columns, decode(columns, whole[rows]), "float64"), whole[rows])


def test_minus_one_is_never_a_class():
    x, y = np.arange(30.0), np.arange(30) % 3 - 1
    with pytest.warns(UserWarning, match="10 samples are left for a teacher"):
        data = Dataset.from_arrays(x, y)
    assert data.class_names == ("0", "1") and repr(data).startswith(
        "Dataset(train=26, val=0, test=4, unlabelled=10"
    )
    np.testing.assert_array_equal(data.y_train, y[data.x_train[:, 0].astype(int)])
    for arguments in (x, np.where(y, -1, 1)), (x, y + 1, x + 0.5, y):
        with pytest.raises(ValueError, match="-1 marks a sample as unlabelled"):
            Dataset.from_arrays(*arguments)
    with pytest.raises(ValueError, match="y_test must hold"):
        Dataset(x, y, x[:0], y[:0], x, y, ("a", "b"))


def test_codes_can_be_text_and_a_test_set_may_not_bring_categories_of_its_own(tmp_path):
    data = load(tmp_path, FRAME.assign(mass=[1, 2, "3+", 1] * 10).to_csv(), categorical="mass")
    assert {"mass=1", "mass=2", "mass=3+"} < set(data.feature_names)
    with pytest.raises(ValueError, match="category 'AÇORES'"):
        Dataset.from_arrays(X[:30], Y[:30], X[30:].assign(island="AÇORES"), Y[30:])


@pytest.mark.parametrize("cells", [pd.Categorical([1, 2, 3]), [" a", " b", "?"], ["a", "b", np.nan]], ids=str)
def test_a_teacher_gets_text_as_the_table_wrote_it(cells):
    frame = pd.DataFrame({"kind": cells}).iloc[np.arange(30) % 3].reset_index(drop=True)
    data = Dataset.from_arrays(frame, np.arange(30) % 3)
    np.testing.assert_equal(
        decode(data.columns, data.x_train).kind.tolist(), frame.kind[data.y_train].tolist()
    )


def test_a_row_of_gaps_is_a_row(tmp_path):
    (tmp_path / "new.csv").write_text("a,b\n1,2\nNA,NA\n\n,\n3,4\n")
    assert read_table(tmp_path / "new.csv", ["a", "b"]).index.tolist() == [2, 3, 6]


def test_a_column_that_only_starts_with_words_is_judged_by_all_its_rows(tmp_path):
    cells = ["?"] * 250 + list(map(str, range(50)))
    table = pd.DataFrame({"late": cells, "flag": [True, False] * 150, "kind": ["a", "b", "b"] * 100})
    table.to_csv(tmp_path / "table.csv", index=False)
    data = load_data(tmp_path / "table.csv", label="kind")
    assert data.feature_names == ("late", "late is missing", "flag")
    np.testing.assert_array_equal(data.x_train, Dataset.from_arrays(table.iloc[:, :2], table.kind).x_train)
