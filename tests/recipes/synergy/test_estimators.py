import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pca_jax import CifarNetFeatures, DiscriminativeDictionary


def stripes(shape):
    """Noise smeared down the rows in one class, and along them in the other."""
    noise = np.random.default_rng(0).normal(size=(400, *shape))
    widths = [(2, 0, 0)[: len(shape)], (0, 2, 0)[: len(shape)]]
    images = [gaussian_filter(image, widths[k % 2]) for k, image in enumerate(noise)]
    return np.reshape(images, (400, -1)), np.array(["down", "along"] * 200)


@pytest.mark.parametrize(
    ("transformer", "shape"),
    [
        (DiscriminativeDictionary(16, 3, 20, 128, random_state=0), (6, 6)),
        (CifarNetFeatures(steps=40, batch_size=16, random_state=0), (25, 25, 3)),
    ],
)
def test_a_pipeline_tells_textures_apart(transformer, shape):
    rows, labels = stripes(shape)
    pipeline = make_pipeline(clone(transformer), StandardScaler(), LogisticRegression())
    assert pipeline.fit(rows[:300], labels[:300]).score(rows[300:], labels[300:]) > 0.95
    features = pipeline[0].transform(rows)
    assert features.shape == (400, len(pipeline[0].get_feature_names_out()))
    np.testing.assert_array_equal(pipeline[0].transform(rows[:1]), features[:1])


def test_wrong_input_is_refused():
    with pytest.raises(ValueError, match="two classes"):
        DiscriminativeDictionary().fit(np.eye(3), [0, 1, 2])
    with pytest.raises(ValueError, match=r"\(25, 25, 3\)"):
        CifarNetFeatures().fit(np.ones((2, 3, 25, 25)), [0, 1])
