"""The empirical correction of a posterior's width, from the errors of held-out fits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array

CALIBRATION_LEVEL = 0.9  # of the band for which draws are scaled
_NARROWING_CONFIDENCE = 0.975  # one-sided, that a narrowed band still has its nominal coverage
_NARROWING_FACTORS = np.linspace(1, 0.5, 26)


@dataclass(frozen=True, eq=False)
class BandCalibration:
    """The errors of fits to held-out examples. The default is no correction.

    Attributes
    ----------
    errors : (example_count, probe_count) array, optional
        Absolute errors divided by their predicted standard deviations, at sites that were not observed.
    log_volume_errors : (example_count,) array, optional
        The log of each true volume over the fitted one.
    observed_errors : (example_count, probe_count) array, optional
        As `errors`, at the observed sites. These get a factor of their own, of at least 1.
    unobserved_weights : (site_count,) array, optional
        With `observed_errors`: 0 for an observed site of the model, 1 for an unobserved one, or a value between.
    noise_variance_fraction : float
        The fraction of the predicted variance that is due to noise which the held-out observations lacked.
    """

    errors: Array | None = None
    log_volume_errors: Array | None = None
    observed_errors: Array | None = None
    unobserved_weights: Array | None = None
    noise_variance_fraction: float = 0.0

    @cached_property
    def scale_factor(self) -> float:
        """The factor by which draws are scaled about their mean at the unobserved sites."""
        return self.compute_scale_factor(CALIBRATION_LEVEL)

    @cached_property
    def site_factors(self) -> Array:
        """The factors by which draws are scaled about their mean: `compute_site_factors(CALIBRATION_LEVEL)`."""
        return self.compute_site_factors(CALIBRATION_LEVEL)

    def compute_scale_factor(self, level: float) -> float:
        """Return the factor that gives the pointwise band of unobserved sites the coverage `level`.

        A factor below 1 is an upper confidence bound over the examples, so that a band narrows only on firm evidence.
        """
        if self.errors is None:
            return 1.0
        factor = _compute_quantile_ratio(self.errors, level)
        if factor >= 1 or len(self.errors) < 2:
            return max(factor, 1.0)
        half_widths = _NARROWING_FACTORS * scipy.special.ndtri((1 + level) / 2)
        coverages = (self.errors <= half_widths[:, None, None]).mean(axis=2)
        example_count = len(self.errors)
        # A coverage of 1 in all of n examples does not exclude a failure in one of n + 1.
        standard_errors = np.sqrt((coverages.var(axis=1, ddof=1) + 1 / example_count**2) / example_count)
        bounds = (
            coverages.mean(axis=1) - scipy.special.stdtrit(example_count - 1, _NARROWING_CONFIDENCE) * standard_errors
        )
        firm_factor = _NARROWING_FACTORS[bounds >= level].min(initial=1)
        return min(float(np.sqrt(firm_factor**2 + self.noise_variance_fraction)), 1.0)

    def compute_site_factors(self, level: float) -> Array:
        """Return the scale factor for `level` of each site of the model, `(site_count,)`, or of all, `(1,)`."""
        factor = self.compute_scale_factor(level)
        if self.observed_errors is None or self.unobserved_weights is None:
            return np.array([factor])
        observed_factor = max(_compute_quantile_ratio(self.observed_errors, level), 1)
        return np.asarray(observed_factor + (factor - observed_factor) * self.unobserved_weights)

    def compute_simultaneous_quantile(self, level: float) -> float:
        """Return the number of standard deviations that covers all errors of the fraction `level` of the examples."""
        return 0.0 if self.errors is None else float(np.quantile(self.errors.max(axis=1), level))

    def compute_log_volume_half_width(self, level: float) -> float:
        """Return the half-width of the Student-t prediction interval of the log volume error, or 0 if it is unknown."""
        if self.log_volume_errors is None:
            return 0.0
        quantile = scipy.special.stdtrit(len(self.log_volume_errors), (1 + level) / 2)
        return float(quantile * np.sqrt(np.mean(self.log_volume_errors**2)))


def _compute_quantile_ratio(errors: Array, level: float) -> float:
    """Return the `level` quantile of the absolute standardised `errors` over that of a standard normal variable."""
    return float(np.quantile(errors, level) / scipy.special.ndtri((1 + level) / 2))
