import pandas as pd
import pytest

from tests.data.writers import load, refusal


def table(column, texts):
    return pd.DataFrame({"patient": [f"p{n}" for n in range(len(texts))], column: texts})


@pytest.mark.parametrize(
    ("column", "flags", "negatives", "positives"),
    [
        ("label", {}, ["benign", "Negative", "neg", "0.0"], ["Malignant", "POSITIVE", "1"]),
        ("label", {}, ["non-csPCa", "ciPCa", "not significant", "benign"], ["csPCa"]),
        ("csPCa", {}, ["no", "FALSE"], ["Yes", "TRUE"]),
        ("ggg", {}, ["0", "1", "benign", "GG1"], ["2", "5.0", "ISUP 3"]),
        ("ISUP grade", {"label_column": "ISUP grade", "positive_from": 3}, ["2"], ["3"]),
        (
            "Gleason score",
            {"label_column": "gleason"},
            ["benign", "0+0", "0", "6", "3+3=6", "2+3"],
            ["3+4=7", "7a", "7b", "7 (4+3)", "4 + 3 (7)", "Gleason 4+5", "10"],
        ),
        ("label", {"positive_from": 7}, ["3+3", "benign"], ["3+4", "8"]),
        ("core_mm", {"label_column": "core_mm", "positive_from": 6}, ["1", "5,5"], ["6", "33"]),
    ],
)
def test_outcomes_as_people_write_them(column, flags, negatives, positives):
    labels = load(table(column, negatives + positives), **flags).labels
    assert list(labels) == [0] * len(negatives) + [1] * len(positives)


@pytest.mark.parametrize("text", ["6", "99", "3+3", "-1", "1.5"])
def test_what_is_no_grade_group(text):
    assert f"row 2: ggg is {text!r}" in refusal(table("ggg", ["1", "3", text]))


@pytest.mark.parametrize("column", ["gleason", "label", "biopsy_gs"])
@pytest.mark.parametrize("text", ["33", "999", "3,4", "3+4=8", "3+6", "1"])
def test_what_is_no_gleason_score(column, text):
    message = refusal(table(column, ["6", "7", text]), label_column=column, positive_from=7)
    assert f"row 2: {column} is {text!r}" in message


def test_columns_that_contradict_their_reading():
    assert "not clear which" in refusal(table("label", ["benign", "PCa", "csPCa"]))
    assert "name it ggg" in refusal(table("gleason", ["0", "2", "4"]), label_column="gleason")
    assert "must be 1 to 5" in refusal(table("ggg", ["1", "3"]), positive_from=7)


@pytest.mark.parametrize(("column", "message"), [("pirads", "must be"), ("likert", "like a code")])
def test_a_code_in_any_graded_outcome_is_refused(column, message):
    frame = pd.DataFrame({"patient": list("abc"), column: [2, 4, 99], "volume": [1.5, 2.5, 3.5]})
    assert message in refusal(frame, label_column=column, positive_from=4)
