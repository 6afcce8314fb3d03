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
    fitted = LogisticRegression(class_weight="balanced", max_iter=1000).fit((features - centre) / scale, labels)
    weight, bias = fitted.coef_ / scale, fitted.intercept_ - fitted.coef_ @ centre / scale
    if len(weight) == 1:  # for two classes scikit-learn keeps only the difference
        weight, bias = np.concatenate([-weight, weight]) / 2, np.concatenate([-bias, bias]) / 2
    return weight, bias
