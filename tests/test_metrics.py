from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, top_k_accuracy_score

from vidlab import metrics


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_accuracies_agree_with_scikit_learn(seed, k):
    generator = np.random.default_rng(seed)
    scores, truth = generator.random((30, 5)), np.r_[np.arange(5), generator.integers(5, size=25)]
    assert metrics.top_k(scores, truth, k).value == pytest.approx(top_k_accuracy_score(truth, scores, k=k))
    mean_class = metrics.mean_class_accuracy(scores.argmax(1), truth)
    assert mean_class.value == pytest.approx(balanced_accuracy_score(truth, scores.argmax(1)))
    assert mean_class.low <= mean_class.value <= mean_class.high


def test_a_model_that_ties_everything_is_not_always_right():
    assert metrics.ranks(np.zeros((3, 3)), [0, 1, 2]).tolist() == [1, 2, 3]


@pytest.mark.parametrize(("scores", "truth"), [([[np.nan, 1]], [0]), ([[0, 1]], [2]), ([[0, 1]], [0, 1])])
def test_nonsense_is_refused(scores, truth):
    with pytest.raises(ValueError, match=r"scores|truth"):
        metrics.ranks(scores, truth)


def test_confusion_keeps_answers_from_outside_the_classes():
    table = metrics.confusion(["a", "z", "a", "a"], ["a", "a", "b", "b"])
    assert (list(table.columns), table.to_numpy().tolist()) == (["a", "b", "z"], [[1, 0, 1], [2, 0, 0]])


def test_charades_average_precision():
    scores = [[0.9, 0.9, 0], [0.8, 0.1, 0], [0.7, 0.1, 0]]  # the first class ranks miss, hit, hit
    marks = [[0, 1, 0], [1, 0, 0], [1, 0, 0]]
    assert metrics.mean_average_precision(scores, marks) == pytest.approx((7 / 12 + 1) / 2)
    assert metrics.mean_average_precision([[0.9], [0.1]], [[0], [1]]) == 1  # an unlabelled clip ranks last


@given(st.integers(1, 200), st.data())
def test_interval_is_clopper_pearson(clips, data):
    right = data.draw(st.integers(0, clips))
    estimate = metrics.accuracy(np.arange(clips) < right)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(binomtest(right, clips).proportion_ci()), abs=1e-6)


@pytest.mark.parametrize("clips", [20, 50, 500])
@pytest.mark.parametrize("truth", [0.05, 0.3, 0.5, 0.8, 0.95, 0.99, 0.998, 1.0])
def test_intervals_cover_the_truth(clips, truth):
    interval = cache(lambda right: metrics.accuracy(np.arange(clips) < right))
    draws = np.random.default_rng(0).binomial(clips, truth, 2000).tolist()
    assert np.mean([interval(right).low <= truth <= interval(right).high for right in draws]) >= 0.92


def test_all_right_is_not_certainty():
    assert metrics.accuracy([1] * 20).low == pytest.approx(0.025 ** (1 / 20))


def coverage(measure, truth):
    estimates = [measure(np.random.default_rng(seed)) for seed in range(500)]
    return np.mean([each.low <= truth <= each.high for each in estimates])


@pytest.mark.parametrize("clips", [20, 50, 500])
def test_paired_grouped_and_mean_class_intervals_cover_the_truth(clips):
    for gain, loss in ((0, 0), (0.02, 0.02), (0.1, 0.01), (0.3, 0.2), (0.9, 0)):

        def paired(generator, gain=gain, loss=loss):
            draws = generator.random(clips)
            return metrics.difference(draws < gain, draws > 1 - loss)

        assert coverage(paired, gain - loss) >= 0.92
    groups = np.arange(clips) // 5

    def grouped(generator, use=groups):
        return metrics.accuracy(generator.random(clips) < generator.beta(0.8, 0.2, clips)[groups], use)

    assert coverage(grouped, 0.8) >= 0.92
    assert coverage(lambda generator: grouped(generator, None), 0.8) < 0.9  # which is why groups matter
    truth = (np.arange(clips) < clips // 5).astype(int)

    def mean_class(generator):
        right = generator.random(clips) < np.where(truth, 0.5, 0.9)
        return metrics.mean_class_accuracy(np.where(right, truth, 2), truth)

    assert coverage(mean_class, 0.7) >= 0.92
