import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pca_jax import InputError, Settings, override
from pca_jax.evaluation.splits import describe_scheme, make_folds
from tests.evaluation.tables import cohort_of


def folds_of(cohort, **changes):
    changes = {f"evaluation.{name}": value for name, value in changes.items()}
    return make_folds(cohort, override(Settings(), changes))


@given(st.integers(0, 2**31), st.integers(2, 5))
def test_folds_keep_patients_whole_and_classes_even(seed, count):
    rng = np.random.default_rng(seed)
    cohort = cohort_of(rng.integers(70, size=120), rng.permutation(120) < 28)
    folds = folds_of(cohort, folds=count, repeats=2)
    for repeat in (folds[:count], folds[count:]):
        assert sorted(np.concatenate([fold.test for fold in repeat])) == list(range(120))
        assert np.ptp([cohort.labels[fold.test].sum() for fold in repeat]) <= 2
        assert np.ptp([len(fold.test) for fold in repeat]) <= 5
    for fold in folds:
        assert not set(cohort.patients[fold.train]) & set(cohort.patients[fold.test])
        assert len(fold.train) + len(fold.test) == 120
    assert set(folds[0].test) != set(folds[count].test)


def test_a_fold_column_is_followed_by_default():
    folds = folds_of(cohort_of("aabcd", [0, 1, 0, 1, 0], fold=["10", "10", "2", "2", "2"]))
    assert [(fold.name, [*fold.test]) for fold in folds] == [("2", [2, 3, 4]), ("10", [0, 1])]


@pytest.mark.parametrize(
    ("names", "tested"),
    [
        ("train train test", [4, 5]),
        ("Test TRAIN train", [0, 1]),
        ("Training training Validation", [4, 5]),
        ("dev hold-out dev", [2, 3]),
        ("train dev train", [2, 3]),
        ("train val test", [4, 5]),
        ("1 2 test_set", [4, 5]),
        ("derivation test external_validation", [2, 3, 4, 5]),
        ("train Bern Oslo", [2, 3, 4, 5]),
    ],
)
def test_training_and_test_sets_are_one_holdout(names, tested):
    cohort = cohort_of("abcdef", [0, 1] * 3, fold=np.repeat(names.split(), 2))
    (fold,) = folds_of(cohort)
    assert [*fold.test] == tested
    assert sorted([*fold.train, *tested]) == [*range(6)]
    assert describe_scheme(cohort, Settings(), [fold]).startswith("One model was trained")


@pytest.mark.parametrize("names", ["test1 test2 test2", "Val-de-Grâce Bern bern", "0 1 1"])
def test_other_names_are_cross_validated(names):
    assert len(folds_of(cohort_of("abcdef", [0, 1] * 3, fold=np.repeat(names.split(), 2)))) == 2


def test_a_seed_deals_the_folds_that_it_always_has():
    cohort = cohort_of(np.arange(18) * 2 // 3, np.arange(18) % 4 == 0)
    assert [[*fold.test] for fold in folds_of(cohort, folds=3)] == [
        [0, 1, 12, 13, 14, 17],
        [5, 6, 7, 8, 11, 15, 16],
        [2, 3, 4, 9, 10],
    ]


def test_the_papers_split_is_232_to_98_with_zones_in_proportion():
    zones = np.repeat(["PZ", "TZ", "AS"], [191, 82, 57])
    cohort = cohort_of(np.arange(330) // 2, np.arange(330) % 4 == 0, zone=zones)
    (fold,) = folds_of(cohort, split="paper")
    assert (len(fold.train), len(fold.test)) == (232, 98)
    np.testing.assert_allclose(
        np.unique(zones[fold.test], return_counts=True)[1], [17, 57, 24], atol=1
    )


@pytest.mark.parametrize(
    ("cohort", "message"),
    [
        (cohort_of("abcdefgh", [1, 1, 0, 0, 0, 0, 0, 0]), "too few patients for 5 folds"),
        (cohort_of("aab", [0, 1, 0], fold="122"), "Patient a .* folds 1 and 2"),
        (cohort_of("ab", [0, 1], fold=["1", ""]), "of b .* has no fold"),
        (cohort_of("abc", [0, 1, 0], fold="122"), "Without fold 2"),
        (cohort_of("abcd", [0, 1, 0, 1], fold="1234"), "No test fold .* holds both classes"),
        (cohort_of("ab", [0, 1], fold=["train"] * 2), "No test fold"),
        (cohort_of("aab", [0, 1, 0], fold=["train", "test", "test"]), "folds train and test"),
    ],
)
def test_unusable_cohorts_are_refused_with_the_cause(cohort, message):
    with pytest.raises(InputError, match=message):
        folds_of(cohort)
