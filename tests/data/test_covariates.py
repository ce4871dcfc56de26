import pytest

from pca_jax.data.listing import Entry, Listing
from pca_jax.data.tables.columns import known_name
from pca_jax.data.tables.covariates import (
    as_numbers,
    cell,
    check_covariates,
    is_category,
    matching,
    tidy_zone,
)


def entry(**covariates):
    return Entry(where="", patient="p", lesion="1", covariates=covariates)


@pytest.mark.parametrize(
    ("typed", "zone"),
    [
        ("pz", "PZ"),
        ("Peripheral zone", "PZ"),
        ("PZpl", "PZ"),
        ("transition_zone", "TZ"),
        ("AFMS", "AS"),
        ("Seminal vesicles", "SV"),
        ("TZ + PZ", "PZ/TZ"),
        ("PZpl, PZpm", "PZ"),
        ("R TZa", "TZ"),
        ("Left mid PZpl", "PZ"),
        ("RPZ (apex)", "PZ"),
        ("anterior fibromuscular stroma", "AS"),
        ("PZ and TZ, right", "PZ/TZ"),
        ("not PZ", "NOT PZ"),
        ("n/a", ""),
        ("apex", "APEX"),
    ],
)
def test_zones_as_people_type_them(typed, zone):
    assert tidy_zone(typed) == zone


def test_cells_as_numbers():
    assert as_numbers(entry(zone="PZ/TZ"), "zone") == [0.5, 0.5, 0, 0, 0]
    assert [as_numbers(entry(x=text), "x") for text in ("0,15", "Yes")] == [[0.15], [1]]
    assert str(as_numbers(entry(x="NA"), "x")) == "[nan]"


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("PI-RADS v2.1", "pirads"),
        ("PIRADS score (1-5)", "pirads"),
        ("PSA density (ng/ml/cc)", "psa_density"),
        ("PSAD [ng/mL²]", "psa_density"),
        ("PSA (ng/ml)", "psa"),
        ("ISUP grade group", "ggg"),
        ("Size (mm)", "size_mm"),
        ("Size (cm)", "size_(cm)"),
        ("PSA free", "psa_free"),
    ],
)
def test_headers_as_people_type_them(header, name):
    assert known_name(header) == name


def test_a_stored_model_finds_a_column_under_its_earlier_spelling():
    assert cell(entry(psa="7"), "psa_(ng/ml)") == "7"


def problems(column, texts, is_used=True):
    listing = Listing(entries=[entry(**{column: text}) for text in texts])
    check_covariates(listing, [column] * is_used)
    return listing.all_problems()


def test_text_is_a_category_but_a_stray_word_is_a_mistake():
    assert problems("scanner", ["Skyra", "Trio", "3"]) == problems("site", ["1", "2", "A"]) == []
    assert is_category([entry(scanner=name) for name in ("Skyra", "Trio", "3")], "scanner")
    assert "bmi is 'high'" in problems("bmi", ["22", "high", "31"])[0]
    assert "plain number" in problems("bmi", ["22.1 kg/m2", "25.0 kg/m2"])[0]
    assert "looks like a code" in problems("bmi", ["22", "-99", "31"])[0]
    assert problems("count", ["700", "999", "1200"]) == []


@pytest.mark.parametrize(
    ("column", "text"),
    [("pirads", "99"), ("pirads", "3.5"), ("pirads", "0"), ("psa_density", "99"), ("age", "999")],
)
def test_a_value_outside_its_range_is_refused_even_where_only_a_baseline_reads_it(column, text):
    assert f"{column} is {text}, but must be" in problems(column, [text], is_used=False)[0]


def test_a_wildcard_never_stands_for_a_grade():
    assert matching(["*"], ["age", "ggg", "gleason", "fold"]) == ("age",)
