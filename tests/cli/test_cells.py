"""What the text of a cell is read as."""

import csv
import datetime as dt
import io
import re
import shlex

import pytest
from customer_table import FIT
from hypothesis import given
from hypothesis import strategies as st

import forestrs
from forestrs import _core
from forestrs._cli import values
from reference.cases import examples


@pytest.mark.parametrize(
    ("values", "status", "message"),
    [
        (['"1,5"', '"2,5"'], 1, "'1,5' cannot be read without a guess"),
        (["01/02/2024", "01/03/2024"], 1, "--date-format"),
        (["1", "2"] * 9 + ["-"], 0, "line 38, column 'x': '-' makes labels"),
        (["Oslo", "Oslo."], 0, "both 'Oslo' and 'Oslo.'"),
        (["Oslo", "oslo"], 0, "both 'Oslo' and 'oslo'"),
    ],
)
def test_a_column_of_few_values_is_not_silently_retyped(run, values, status, message):
    table = "x,churn\n" + "".join(f"{value},a\n{value},b\n" for value in values)
    assert message in run(*FIT, "--cv", "0", table=table, status=status).err
    assert "warning" not in run(*FIT, "--cv", "0", "--categorical", "x").err


def as_file(cells):
    """Each cell has a class of its own, and another column has a missing value."""
    rows = [[cell, "NA" if at else "1", f"c{at}"] for at, cell in enumerate(cells)]
    csv.writer(file := io.StringIO()).writerows([["x", "other", "churn"], *rows])
    return file.getvalue()


def read(run, cells, *options):
    """The model of a tree that `fit` grows on the cells."""
    tree = ["--algorithm", "cart", "--set", "min_samples_split=2", "--min-samples-leaf", "1"]
    run(
        "fit",
        "table.csv",
        "-t",
        "churn",
        "-o",
        "model",
        "--cv",
        "0",
        *tree,
        *options,
        table=as_file(cells),
    )
    return forestrs.load("model")


HOUR, DAY = dt.timedelta(hours=1), dt.datetime(2024, 1, 31)


@pytest.mark.parametrize(
    ("parse", "expected"),
    [
        (
            values.numbers,
            {"+1.5": 1.5, "\u22122": -2, ".5": 0.5, "5.": 5.0, "1E3": 1000.0, "007": 7},
        ),
        (
            values.numbers,
            {"$1,200": 1200, "-$5": -5, "$-6.5": -6.5, "($7)": -7, "8": 8, "9€": None},
        ),
        (values.numbers, {"12.3%": 0.123, "-7 %": -0.07, "0": 0, "12": None}),
        (values.numbers, {"1,234": 1234, "1,234.5": 1234.5, "1,23": None, "(5)": None}),
        (
            values.numbers,
            dict.fromkeys(["1,234", "1_0", "0x1", "inf", "1e999", "-", ".", "\u0661"]),
        ),
        (
            values.durations,
            {"10:30:00 PM": 22.5 * HOUR, "12:00 am": 0 * HOUR, "12:30 p.m.": 12.5 * HOUR},
        ),
        (
            values.durations,
            {"24:00": 24 * HOUR, "36:00:00": 36 * HOUR, "45:30": None, "13:00 PM": None},
        ),
        (
            values.durations,
            {"-1 days +23:00:00": -HOUR, "-1 day, 23:00:00": -HOUR, "-01:00": -HOUR},
        ),
        (values.times, {"2024-01-31 10:30:00 PM": DAY + 22.5 * HOUR, "Jan 31, 2024": DAY.date()}),
        (
            values.times,
            {"2024-01-31T01:00": DAY + HOUR, "2024-01-31T01:00Z": None, "31/01/2024": None},
        ),
    ],
)
def test_spellings(parse, expected):
    assert parse(list(expected), values.Spelling()) == list(expected.values())


def test_the_afternoon_is_not_lost_to_a_format_with_a_24_hour_clock():
    spelling = values.Spelling(date_formats=["%d/%m/%Y %H:%M %p"])
    assert values.times(["31/01/2024 10:30 PM"], spelling) == [DAY + 22.5 * HOUR]


@examples(2000)
@given(
    st.text("0123456789+-.eE ,_naif", max_size=6) | st.floats().map(repr) | st.integers().map(str)
)
def test_the_quick_reader_of_numbers_agrees_with_the_general_one(text):
    quick = _core.parse_numbers([text], 1, [])
    (general,) = values.numbers([text.strip()], values.Spelling())
    if quick is None:
        assert general is None or text.strip()[0] == "0" or abs(general) >= 2**53
    else:
        assert (quick["values"][0], quick["are_integers"]) == (general, isinstance(general, int))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", " 2 ", "", "n/a"], "number"),
        (["007", "7", "12"], "categorical"),
        ([str(2**60), str(2**61)], "number"),
        ([str(2**60), str(2**60 + 1)], "categorical"),
        (["1" * 40, "1" * 39 + "2"], "categorical"),
        (["TRUE", "false"], "boolean"),
        (["yes", "no"], "categorical"),
        (["10:30", "24:00", "9:15 PM"], "duration"),
        (["2024-01-31", "1 Feb 2024"], "date"),
        (["2024-01-31", "2024-01-31 10:00"], "datetime"),
        (["2024-01-31 10:00+01:00", "2024-01-31 10:00 UTC"], "zoned_datetime"),
    ],
)
def test_the_kind_follows_from_the_cells_and_keeps_them_apart(run, cells, kind):
    assert read(run, cells, "--ignore", "other").feature_kinds["x"] == kind
    assert run("predict", "model", "table.csv").out.split()[1:3] == ["c0", "c1"]


MANY = [f"{at}.5" for at in range(20)]


@pytest.mark.parametrize(
    ("cells", "culprit", "remedies"),
    [
        (["2", "1,5"], "line 3, column 'x': '1,5'", ["--decimal ,"]),
        (["2", "1,500"], "line 3, column 'x': '1,500'", ["--thousands ,", "--decimal ,"]),
        (["1.200,5", "3,5"], "'1.200,5'", ["--decimal ,"]),
        (["1 200.5", "3.5"], "'1 200.5'", ["--thousands ' '"]),
        (["01/02/2024", "13/02/2024"], "'01/02/2024'", ["--date-format %d/%m/%Y"]),
        (
            ["1.2.24 10:30", "1.3.24 9:00"],
            "'1.2.24 10:30'",
            ["--date-format %d.%m.%y", "--date-format %m.%d.%y"],
        ),
        (
            [*MANY, "n.a.", "--"],
            "line 22, column 'x': 'n.a.'",
            ["--missing n.a. --missing=-- --missing NA"],
        ),
        ([*MANY, "-inf"], "line 22, column 'x': '-inf'", ["--missing=-inf --missing NA"]),
    ],
)
def test_an_error_quotes_the_cell_and_each_remedy_works(run, cells, culprit, remedies):
    error = run(*FIT, table=as_file(cells), status=1).err
    assert culprit in error
    assert re.search(r"[Gg]ive (--.*?) (to read|if)", error)[1].split(" or ") == remedies
    for remedy in remedies:
        assert "categorical" not in read(run, cells, *shlex.split(remedy)).feature_kinds.values()
    assert read(run, cells, "--categorical", "x").levels["x"] == sorted(cells)


def test_a_number_can_mark_missing_values(run):
    model = read(
        run, ["1", "2", "-999"], "--missing", "-999", "--ignore", "other", "--set", "missing=learn"
    )
    assert [model.predict_one({"x": x}) for x in (-999, None)] == ["c0", "c2"]


def test_namibia_is_pointed_out(run):
    table = as_file(["DE", "NA", "FR"])
    assert "--missing ''" in run(*FIT, "--cv", "0", table=table).err
    assert read(run, ["DE", "NA", "FR"], "--missing", "").levels["x"] == ["DE", "FR", "NA"]
