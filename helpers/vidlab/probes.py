"""Small classifiers on frozen features."""

import numpy as np


def logistic(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Multinomial logistic regression: the weight and bias that turn raw features into logits.

    Features are centred and brought to one overall scale first, so that one penalty suits every model.
    The classes are in sorted order, and each counts the same however many examples it has.
    """
    from sklearn.linear_model import LogisticRegression

    centre = features.mean(axis=0)
    scale = features.std(axis=0).mean() or 1.0
    scaled = (features - centre) / scale
    # The solution lies in the span of the examples, so with few of them the problem is small.
    basis = np.linalg.qr(scaled.T)[0] if len(scaled) < scaled.shape[1] else np.eye(scaled.shape[1])
    fitted = LogisticRegression(class_weight="balanced", max_iter=1000).fit(scaled @ basis, labels)
    weight = fitted.coef_ @ basis.T / scale
    bias = fitted.intercept_ - weight @ centre
    if len(weight) == 1:  # for two classes scikit-learn keeps only the difference
        weight, bias = np.concatenate([-weight, weight]) / 2, np.concatenate([-bias, bias]) / 2
    return weight, bias


def prototypes(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest class mean by angle, seen from the centre of the examples, as a weight and a bias."""
    centre = features.mean(axis=0)
    means = np.stack([features[labels == label].mean(axis=0) for label in np.unique(labels)]) - centre
    weight = means / np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-12)
    return weight, -weight @ centre


CLASSIFIERS = {"logistic": logistic, "prototype": prototypes}
