import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_mmm import MmmError
from pytest_mmm.io import csv_text
from pytest_mmm.io.table import read_table
from pytest_mmm.policy.tables import TableFormat

CLEAN = "date,tv,paid search\n2025-01-06,1234.5,0\n2025-01-13,-20.25,7\n2025-02-03,0.0,1200\n"
SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "Excel's hint": "sep=|\n" + CLEAN.replace(",", "|"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR alone": CLEAN.replace("\n", "\r"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "summer and winter time": CLEAN.replace("-06,", "-06T00:00:00+01:00,")
    .replace("-13,", "-13 00:00:00+02:00,")
    .replace("-03,", "-03T00:00:00Z,"),
    "title": "Weekly spend, UK\n\n" + CLEAN,
    "padded title": "Export of 2025,,\n,,\n" + CLEAN,
    "empty rows and columns": CLEAN.replace("\n", ",,\n\n,,,,\n"),
    "letter case and spaces": CLEAN.replace("date,tv,paid search", " Date , TV ,Paid_Search"),
    "total and note": CLEAN + "Total,1214.25,1207\nSource: finance\n",
    "units": CLEAN.replace("search\n", "search\n,USD,-\n"),
    "header repeated": CLEAN.replace("\n2025-02", "\ndate,tv,paid search\n2025-02"),
    "index column": (
        ",date,tv,paid search\n0,2025-01-06,1234.5,0\n1,2025-01-13,-20.25,7\n2,2025-02-03,0,1200"
    ),
    "accounting": (
        'date,tv,paid search\n1/6/2025,"$1,234.50",0\n1/13/2025,($20.25),7\n2/3/2025,$0.00,"1,200"'
    ),
    "German": (
        "date;tv;paid search\n06.01.2025;1.234,50 €;0\n"
        "13.01.2025;-20,25 €;7\n03.02.2025;0,00 €;1.200"
    ),
    "month names": (
        'date,tv,paid search\n6 Jan 2025,1234.5,0\n"Jan 13, 2025",-20.25,7\n03-Feb-25,0,1200'
    ),
    "compact dates": CLEAN.replace("2025-01-", "202501").replace("2025-02-", "202502"),
    "spreadsheet days": CLEAN.replace("2025-01-06", "45663")
    .replace("2025-01-13", "45670")
    .replace("2025-02-03", "45691"),
}


def table(tmp_path, text, **style):
    (tmp_path / "data.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(tmp_path / "data.csv", TableFormat(**style))


def contents(found):
    return (
        found.numbers("tv").tolist(),
        found.numbers("paid search").tolist(),
        list(found.dates().strftime("%m-%d")),
    )


EXPECTED = [1234.5, -20.25, 0], [0, 7, 1200], ["01-06", "01-13", "02-03"]


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_as_the_clean_one(tmp_path, form):
    assert contents(table(tmp_path, SAME[form])) == EXPECTED


def test_parquet_and_data_frames(tmp_path):
    (tmp_path / "data.csv").write_text(CLEAN)
    frame = pd.read_csv(tmp_path / "data.csv", parse_dates=["date"], index_col="date")
    frame.to_parquet(tmp_path / "data.parquet")
    for source in (frame, tmp_path / "data.parquet"):
        assert contents(read_table(source, TableFormat())) == EXPECTED


REFUSED = {
    "row 2, column 'tv': '1,234' may hold a decimal mark": (
        "date;tv;paid search\n2025-01-06;1,234;1\n2025-01-13;5,678;2"
    ),
    "may have the day or the month first": "date,tv,paid search\n01/02/2025,1,1\n01/03/2025,2,2",
    "row 3, column 'tv': 'tbc' is not a number": CLEAN.replace("-20.25", "tbc"),
    "row 3, column 'tv': the value is missing": CLEAN.replace("-20.25", ""),
    "row 4, column 'tv': the value is missing": CLEAN.replace(",0.0,1200", ""),
    "another decimal mark": CLEAN.replace("-20.25", '"20,25"'),
    "'2025-13-13' is not a date": CLEAN.replace("01-13", "13-13"),
    "row 2: 4 values under 3": CLEAN.replace("1234.5", "1,234.5"),
    "two columns named 'tv'": CLEAN.replace("paid search", "tv"),
    "no column 'tv'": CLEAN.replace("tv", "tele"),
    "no row of column names": CLEAN.partition("\n")[2],
    "UTF-16 with a byte-order mark": CLEAN.encode("utf-16-le"),
    "damaged or incomplete table": b"PK\x03\x04",
    "an .xls or a password-protected workbook": b"\xd0\xcf\x11\xe0",
    "is gzipped": b"\x1f\x8b",
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, message):
    with pytest.raises(MmmError, match=message) as refusal:
        contents(table(tmp_path, REFUSED[message]))
    assert "data.csv" in refusal.value.cause


def test_the_policy_settles_what_is_ambiguous(tmp_path):
    text = "when;tv\n01/02/2025;1,234\n01/03/2025;5,678"
    european, american = (table(tmp_path, text, decimal=d, day_first=d == ",") for d in ",.")
    assert (european.numbers("tv")[0], european.dates()[0].month) == (1.234, 2)
    assert (american.numbers("tv")[0], american.dates()[0].month) == (1234, 1)


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_formatted_numbers_round_trip(values, marks):
    texts = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    found = read_table(pd.DataFrame({"x": texts}), TableFormat()).numbers("x")
    np.testing.assert_allclose(found, values, atol=0.0051, rtol=1e-15)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("rows", [1, 300])
def test_accents_survive_every_encoding(tmp_path, encoding, rows):
    for name in ("télé", "Außenwerbung", "búsqueda", "televisão", "Hörfunk", "søk", "prix €", "à"):
        text = f"date,{name}\n" + "2025-01-06,1.5\n" * rows
        assert table(tmp_path, text.encode(encoding)).columns == ["date", name]


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "data.xlsx")
    return tmp_path / "data.xlsx"


SHEET = [
    ["Weekly spend"],
    [],
    ["date", "tv", "paid search", "télé"],
    [pd.Timestamp("2025-01-06"), 1234.5, 0, 1.234],
    [pd.Timestamp("2025-01-13"), -20.25, 7, 5.678],
    [pd.Timestamp("2025-02-03"), 0.0, 1200, 1.001],
    ["Total", 1214.25, 1207, 7.913],
]


def test_a_workbook_reads_as_the_clean_csv(tmp_path):
    found = read_table(workbook(tmp_path, inputs=SHEET), TableFormat())
    assert contents(found) == EXPECTED
    assert found.numbers("télé").tolist() == [1.234, 5.678, 1.001]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"uk": SHEET, "us": SHEET}, "more than one sheet, such as uk, us"),
        ({}, "no row of column names"),
        ({"uk": [*SHEET[:4], [SHEET[4][0], "=B4*2", 7, 1]]}, "row 5, column 'tv': the value is"),
    ],
)
def test_a_workbook_that_leaves_its_values_open_is_refused(tmp_path, sheets, message):
    with pytest.raises(MmmError, match=message):
        contents(read_table(workbook(tmp_path, **sheets), TableFormat()))


def test_a_workbook_keeps_to_the_limits(tmp_path, monkeypatch):
    path = workbook(tmp_path, inputs=SHEET)
    monkeypatch.setattr(csv_text, "MAX_CELLS", 10)
    with pytest.raises(MmmError, match="over 10 cells"):
        read_table(path, TableFormat())
    monkeypatch.setattr("pytest_mmm.io.workbook.MAX_MEGABYTES", 1)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2**21))
    with pytest.raises(MmmError, match="unpacks to over the limit of 1 MB"):
        read_table(path, TableFormat())


WEEKS = pd.date_range("2025-01-06", periods=6, freq="7D")
TWICE = WEEKS.append(WEEKS)


@pytest.mark.parametrize(
    ("columns", "geo"),
    [
        ({"date": WEEKS, "market": [1.5, 2.5, 3.1, 0.2, 9.0, 4.4]}, None),
        ({"date": WEEKS, "state": [0, 0, 0, 1, 1, 1]}, None),
        ({"market": [1, 2, 3, 4, 5, 6]}, None),
        ({"date": TWICE, "market": np.arange(12.0)}, None),
        ({"date": TWICE, "market": np.arange(12) % 3, "state": ["NY"] * 6 + ["CA"] * 6}, "state"),
        ({"date": TWICE, "market": np.arange(12.0), "dma": [501] * 6 + [803] * 6}, "dma"),
        ({"date": TWICE[:-2], "market": [501] * 6 + [803] * 4}, "market"),
        ({"date": WEEKS, "dma": [501] * 6}, "dma"),
        ({"geo": [1, 1, 1, 2, 2, 2]}, "geo"),
    ],
)
def test_numbers_are_the_geo_only_where_they_make_a_panel(columns, geo):
    found = read_table(pd.DataFrame(columns), TableFormat())
    assert found.geo_column == geo
    assert [name for name in columns if found.is_numeric(name)] == [
        name for name in columns if name not in ("date", geo)
    ]


def test_a_geo_named_only_in_its_first_row_is_refused(tmp_path):
    found = table(tmp_path, "geo,week,tv\nnorth,1,5\n,2,6\nsouth,1,7\n,2,8")
    with pytest.raises(MmmError, match="row 3, column 'geo': the geo is missing"):
        found.geos()
