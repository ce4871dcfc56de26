import pytest

from pca_jax.data.listing import Entry
from pca_jax.data.tables.dates import read_study_dates
from tests.data.writers import load, patient_row, save_table


def read(*texts):
    entries = [Entry(where="", patient="p", lesion="") for _ in texts]
    read_study_dates(entries, texts, True)
    return ["".join(entry.problems) or entry.study_date for entry in entries]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-02-01", "20240201", "20240201.0", "2024/2/1", "2024-02-01 00:00:00", "45323"),
        *("01.02.2024", "1.2.24", "1 Feb 2024", "01-Feb-24", "February 1, 2024"),
        "2024-02-01T23:30:00+05:00",
    ],
)
def test_one_date_in_many_spellings(text):
    assert read(text, "") == ["20240201", ""]


def test_the_column_settles_the_order_or_the_date_is_refused():
    assert read("01/02/2024", "25/03/2024") == ["20240201", "20240325"]
    assert read("01/02/2024 10:30", "3/25/24") == ["20240102", "20240325"]
    assert read("03/03/2024") == ["20240303"]
    for others in ([], ["2024-03-25"], ["25/03/2024", "03/25/2024"]):
        assert "day or the month first" in read("01/02/2024", *others)[0]


@pytest.mark.parametrize("text", ["2024", "Feb 2024", "31/31/2024", "baseline", "7", "2024-02"])
def test_what_is_no_whole_date(text):
    assert "not a whole date" in read(text)[0]


def test_a_lesion_followed_over_two_exams_stays_one_patient(tmp_path):
    first = patient_row(tmp_path, 0, study_date="2022-05-03")
    second = patient_row(tmp_path, 1, patient="p0", study_date="2024-02-01")
    cohort = load(save_table(tmp_path, first, second))
    assert [(one.patient, one.lesion) for one in cohort.lesions] == [
        ("p0", "1_20220503"),
        ("p0", "1_20240201"),
    ]
