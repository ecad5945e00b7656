"""`sd.fit` as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import sondage as sd


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A Gaussian process that scales its data, learns their noise and discounts outliers.

    `model` and `seed` are those of `sd.fit`, whose result is `belief_` once fitted.
    """

    def __init__(self, model: sd.Model | None = None, seed: int = 0) -> None:
        self.model = model
        self.seed = seed

    def fit(self, X: Any, y: ArrayLike, variance: ArrayLike | None = None) -> Self:  # noqa: N803
        """`variance` is the readings' noise: one number or one for each, and NaN if unknown."""
        x, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        if hasattr(self, "feature_names_in_"):  # a user's own kernel takes its columns by name
            x = dict(zip(self.feature_names_in_, x.T, strict=True))
        self.belief_ = sd.fit(x, y, variance, self.model, self.seed)
        return self

    def predict(
        self,
        X: Any,  # noqa: N803
        return_std: bool = False,
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The true response's mean and, if wanted, its standard deviation, without the noise."""
        check_is_fitted(self, "belief_")
        found = self.belief_.predict(validate_data(self, X, dtype=float, reset=False))
        return (found.mean, found.sd) if return_std else found.mean
