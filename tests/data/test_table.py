import unicodedata
from datetime import date

import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from pca_jax.data.tables import sheet
from pca_jax.data.tables.sheet import read_rows
from pca_jax.report.csv_files import write_csv
from pca_jax.settings import CohortSettings
from tests.data.writers import (
    assert_same_cohort,
    load,
    patient_row,
    refusal,
    save,
    save_table,
    scan,
)

CLEAN = """\
patient,lesion,label,x_lps,y_lps,z_lps,psa_density,t2
007,1,1,12.3,-20.6,31.2,0.15,Zoë/t2.nii
7,1,0,11.5,-19.25,30,0.2,b/t2.nii
"""
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",").replace(",nii", ".nii")
VARIANTS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": SEMICOLONS,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "all quoted": '"' + CLEAN.strip().replace(",", '";"').replace("\n", '"\n"') + '"',
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted decimal commas": CLEAN.replace("12.3", '"12,3"'),
    "title and empty rows": "Lesions, patient, 2024\n\n,,,\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "letter case": CLEAN.replace("patient", "Patient ID").replace("x_lps", "X LPS"),
    "words": CLEAN.replace("1,1,", "1,TRUE,").replace("1,0,", "1,No,"),
    "floats": CLEAN.replace("1,1,", "1,1.0,").replace("-20.6", "\N{MINUS SIGN}2.06E1"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "quoted paths": CLEAN.replace("b/t2.nii", '"""b/t2.nii"""'),
    "units": CLEAN.replace("psa_density", "PSA density (ng/ml/cc)").replace("x_lps", "x LPS (mm)"),
    "units in cells": CLEAN.replace("12.3", "12.3 mm").replace("0.15", "0.15 ng/mL/cc"),
    "units and totals": CLEAN.replace("t2\n", "t2\n,,,mm,mm,mm,,\n") + "Total,2,1,,,,0.35,\n",
    "whole numbers": CLEAN.replace("007,1,", "007,1.0,"),
    "ras": CLEAN.replace("lps", "ras").replace("12.3,-", "-12.3,").replace("11.5,-", "-11.5,"),
}


@pytest.fixture
def table(tmp_path):
    save(tmp_path / "Zoë/t2.nii", scan(1))
    save(tmp_path / "b/t2.nii", scan(2))

    def write(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return write


def test_a_clean_table(table):
    first, second = load(table(CLEAN)).lesions
    assert (first.patient, first.lesion, first.label) == ("007", "1", 1)
    assert (second.patient, second.label, second.centre_lps) == ("7", 0, (11.5, -19.25, 30))
    assert first.covariates == {"psa_density": "0.15"}


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_ways_to_save_it_give_the_same_cohort(table, variant):
    assert_same_cohort(load(table(VARIANTS[variant])), load(table(CLEAN)))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encodings_that_excel_writes(table, encoding):
    expected = load(table(CLEAN))
    assert_same_cohort(load(table(CLEAN, encoding)), expected)
    assert_same_cohort(load(table(CLEAN, encoding), encoding=encoding), expected)


@pytest.mark.parametrize(
    ("name", "encoding", "named"),
    [
        *((name, "cp1252", "") for name in ("Muñoz", "Søren Ærø", "São João", "ÉÀ µm²")),
        *((name, "utf-8", "") for name in ("Muñoz", "Иванов", "李 雷", "Åsa", "≥ 1 µm²")),
        ("Иванов", "cp1251", "cp1251"),
        ("Muñoz", "utf-16-le", "utf-16-le"),
        ("Muñoz", "latin-1", "latin-1"),
        ("Muñoz", "utf-8-sig", "utf-8-sig"),
    ],
)
def test_names_survive_their_encoding(table, name, encoding, named):
    path = table(f"patient,age\n{name},60\n", encoding)
    assert list(load(path, encoding=named).patients) == [name]


def test_files_that_are_no_table(table, tmp_path):
    assert "--cohort.encoding" in refusal(table(CLEAN, "cp1252"), encoding="utf-8")
    assert "--cohort.encoding" in refusal(table(CLEAN), encoding="nonsense")
    for name, remedy in [("t.zip", "unpack it"), ("t.xls", "as .xlsx"), ("t.ods", "as .xlsx")]:
        (tmp_path / name).write_bytes(b"<html>not what its name says")
        assert remedy in refusal(tmp_path / name)


def test_an_old_workbook(table, tmp_path):
    book = xlwt.Workbook()
    lesions = book.add_sheet("Lesions")
    rows = [
        [*CLEAN.splitlines()[0].split(","), "study_date"],
        [7, 1, True, 12.3, -20.6, 31.2, 0.15, "Zoë/t2.nii", date(2024, 2, 1)],
        [7, 1, False, 11.5, -19.25, 30, 0.2, "b/t2.nii"],
    ]
    formats = {(1, 0): "000", (1, 8): "DD/MM/YYYY"}
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            lesions.write(r, c, value, xlwt.easyxf(num_format_str=formats.get((r, c))))
    book.save(tmp_path / "table.xls")
    assert_same_cohort(load(tmp_path / "table.xls"), load(table(CLEAN)))


def test_a_data_frame_is_checked_like_a_file(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.read_csv(table(CLEAN), dtype={"patient": str})
    assert_same_cohort(load(frame), load(table(CLEAN)))
    assert_same_cohort(load(frame.set_index("patient")), load(table(CLEAN)))
    assert [one.label for one in load(frame.assign(label=[1, None])).lesions] == [1, None]
    assert "DataFrame row 1: label is '2'" in refusal(frame.assign(label=[1, 2]))


@pytest.mark.parametrize(
    ("other", "typed", "meant"),
    [
        ("0.5", ["1,200", "44"], ["1200", "44"]),
        ("0,5", ["1.200", "44"], ["1200", "44"]),
        ("0,5", ["1,200", "44"], ["1.200", "44"]),
        ("0.5", ["1,200", "4.4"], ["1.200", "4.4"]),
        ("5", ["1,200.5", "1 200"], ["1200.5", "1200"]),
    ],
)
def test_the_table_settles_what_separates_thousands(other, typed, meant):
    cohort = load(pd.DataFrame({"patient": ["a", "b"], "other": other, "volume": typed}))
    assert [one.covariates["volume"] for one in cohort.lesions] == meant


def test_a_blank_label_is_not_guessed(table):
    cohort = load(table(CLEAN.replace("7,1,0", "7,1,")))
    assert [one.label for one in cohort.lesions] == [1, None]


def test_a_workbook(table, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    lesions = book.create_sheet("Lesions")
    lesions.append(["Our cohort"])
    lesions.append(CLEAN.splitlines()[0].upper().split(","))
    lesions.append([7, 1, True, 12.3, -20.6, 31.2, 0.15, "Zoë\\t2.nii"])
    lesions.append([7, 1.0, False, "11,5", -19.25, 30, 0.2, "b/t2.nii"])
    lesions["A3"].number_format = "000"
    book.save(path := tmp_path / "table.xlsx")
    assert_same_cohort(load(path), load(table(CLEAN)))
    book.copy_worksheet(lesions).title = "Old"
    book.save(path)
    assert "several sheets: Lesions, Old" in refusal(path)
    assert len(load(path, sheet="Old")) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("_lps", "", "x, y, z, which do not say their frame"),
        ("0.15", "-99", "row 2: psa_density is -99, but must be"),
        ("7,1,0", "7,1,maybe", "row 3: label is 'maybe'"),
        ("7,1,0", "7,1,2", "--cohort.positive_from"),
        ("7,1,0", ",1,0", "row 3: patient is blank"),
        ("12.3", "12,3", "row 2: the row has 9 cells"),
        ("0.15,Zoë/t2.nii", '0.15,"Zoë/t2.nii', "quotation mark that is not closed"),
        ("12.3", "inf", "row 2: x_lps is 'inf'"),
        ("12.3", "", "row 2: x_lps is blank"),
        ("psa_density", "Label", "more than one column for label: label, Label"),
        ("z_lps,psa_density", "psa_density,z_ras", "does not say where the lesions are"),
        ("patient", "who", "no header row with a column named patient"),
        ("b/t2", "c/t2", "c/t2.nii does not exist"),
        ("\n7,", "\n007,", "row 3: lesion 1 of patient 007 repeats"),
        ("b/t2", "Zoë/t2", "also listed under patient 007 in table.csv row 2"),
    ],
)
def test_mistakes_are_named(table, old, new, message):
    assert message in refusal(table(CLEAN.replace(old, new)))


def test_grades_are_cut_where_stated(table):
    graded = table(
        CLEAN.replace("label", "Gleason").replace("1,1,", "1,3+4,").replace("1,0,", "1,6,")
    )
    assert list(load(graded, label_column="Gleason", positive_from=7).labels) == [1, 0]
    assert [lesion.label for lesion in load(graded).lesions] == [None, None]
    assert "no grade for --cohort.label_column" in refusal(graded, label_column="grade")


def test_zones_and_folds_have_one_spelling(tmp_path):
    table = save_table(tmp_path, patient_row(tmp_path, 0, Zone="pz.", Fold="2.0", Site="Bern"))
    assert load(table).lesions[0].covariates == {"zone": "PZ", "fold": "2", "site": "Bern"}


def test_the_row_limit(table, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_ROWS", 1)
    assert "more rows than the limit of 1" in refusal(table(CLEAN))


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("P-01", "p01", True),
        ("Case 3", "case_3", True),
        ("12", "12.0", True),
        ("1-12", "11-2", False),
    ],
)
def test_one_patient_spelled_two_ways(tmp_path, one, other, is_same):
    path = save_table(
        tmp_path, patient_row(tmp_path, 0, patient=one), patient_row(tmp_path, 1, patient=other)
    )
    if is_same:
        assert f"{other!r} looks like {one!r}" in refusal(path)
    else:
        assert list(load(path).patients) == [one, other]


def test_a_patient_is_never_in_two_folds_nor_a_lesion_listed_twice(tmp_path):
    row = patient_row(tmp_path, 0, fold=1)
    assert "another fold" in refusal(
        save_table(tmp_path, row, row | {"lesion": 2, "x_lps": 9, "fold": 2})
    )
    assert "repeats the name or the place" in refusal(
        save_table(tmp_path, row, row | {"lesion": 2})
    )


def test_a_converted_copy_under_another_patient_is_found(tmp_path):
    rows = [patient_row(tmp_path, 0), patient_row(tmp_path, 1, t2="copy.mha")]
    save(tmp_path / "copy.mha", scan(0, 300))
    assert "also listed under patient p0" in refusal(save_table(tmp_path, *rows))


@given(st.lists(st.text("=+-@'\",;1a<é", min_size=1, max_size=5), min_size=1))
def test_written_identifiers_are_no_formulas_and_read_back(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    names = [*names, "=1+1", "'=1", "-5", "007"]
    write_csv(path, pd.DataFrame({"patient": names, "lesion": 1, "score": -0.5}))
    assert [
        row.cells["patient"] for row in read_rows(path, "patient", {}, CohortSettings())
    ] == names
    assert path.read_text().endswith("'=1+1,1,-0.5\n''=1,1,-0.5\n-5,1,-0.5\n007,1,-0.5\n")


def test_columns_of_a_clinical_table_that_resemble_known_ones(tmp_path):
    extra = {"Gleason score": "3+4", "Gleason sum": 7, "DCE": "yes", "study_date": "01/02/2024"}
    extra |= {"Overall PI-RADS": 4, "PSAD at biopsy": 0.2}
    cohort = load(save_table(tmp_path, patient_row(tmp_path, 0, **extra)))
    assert cohort.lesions[0].covariates.items() >= {"dce": "yes", "pirads": "4"}.items()
    assert any("psad_at_biopsy is not read as psa_density" in text for text in cohort.remarks)


def test_a_sheet_of_clinical_data_beside_the_lesions(tmp_path):
    book, row = openpyxl.Workbook(), patient_row(tmp_path, 0)
    book.active.append(["Patient ID", "Age"])
    lesions = book.create_sheet("Lesions")
    lesions.append(list(row))
    lesions.append(list(row.values()))
    book.save(tmp_path / "table.xlsx")
    assert len(load(tmp_path / "table.xlsx")) == 1
