import pytest

from pca_jax.data.listing import Entry
from pca_jax.data.tables.covariates import as_numbers, tidy_zone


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
