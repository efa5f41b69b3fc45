"""The options of correspondence, shared by `correspond`, `build_model`, `validate` and their commands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypedDict

import numpy as np

from shapemodel.checks.arguments import validate_choice, validate_integer, validate_type
from shapemodel.checks.landmarks import LandmarkSets
from shapemodel.errors import InputError, create_unknown_name_error, format_list
from shapemodel.geometry.limits import validate_limit
from shapemodel.parallel import Progress, Rng

type LandmarkTuples = Sequence[Sequence[str | int]]
type InputKind = Literal["curves", "surfaces", "corresponded shapes"]

METHODS = ("bspline", "bernstein", "mdl")
OPTIMISERS = ("l-bfgs", "conjugate-gradients", "nelder-mead")
SLIDING_CRITERIA = ("bending", "procrustes")

_MAX_WEIGHT_COUNTS = {"bspline": 256, "mdl": 256, "bernstein": 32}  # more are numerically indistinguishable
_INAPPLICABLE_OPTIONS: dict[InputKind, tuple[str, ...]] = {
    "curves": ("reference", "keep_boundaries", "align_parts", "sliders"),
    "surfaces": ("keep_start", "weights", "sliders"),
    "corresponded shapes": ("n_points", "reference", "keep_start", "keep_boundaries", "method", "weights"),
}


@dataclass(frozen=True)
class CorrespondenceOptions:
    """The validated options. `correspond` documents each field."""

    corresponded: bool = False
    n_points: int | None = None
    keep_size: bool = False
    keep_start: bool = False
    keep_pose: bool = False
    keep_boundaries: bool = False
    align_parts: bool = False
    mirror: bool = True
    method: str = "bspline"
    weights: int | None = None
    optimiser: str | None = None
    bracket: bool = False
    reference: str | None = None
    sliders: LandmarkTuples | None = None
    slide: str = "bending"
    links: LandmarkTuples | None = None
    check_data: bool = True

    @staticmethod
    def from_keywords(keywords: Mapping[str, Any]) -> CorrespondenceOptions:
        """The options among `keywords`, which may hold any key of `CorrespondenceKeywords`."""
        valid_names = CorrespondenceKeywords.__optional_keys__
        if unknown := sorted(keywords.keys() - valid_names):
            raise create_unknown_name_error("option", unknown[0], sorted(valid_names))
        return CorrespondenceOptions(**{name: keywords[name] for name in keywords.keys() & _DEFAULTS})

    def __post_init__(self) -> None:
        for name, default in _DEFAULTS.items():
            if isinstance(default, bool):
                validate_type(name, getattr(self, name), bool | np.bool | int)
        validate_choice("method", self.method, METHODS)
        validate_choice("slide", self.slide, SLIDING_CRITERIA)
        validate_type("reference", self.reference, str | None)
        if self.optimiser is not None:
            validate_choice("optimiser", self.optimiser, OPTIMISERS)
        if self.method != "bernstein" and (self.optimiser or self.bracket):
            raise InputError(f"optimiser and bracket require method='bernstein'; got method={self.method!r}")
        if self.weights is not None:
            validate_integer("weights", self.weights, minimum=2, maximum=_MAX_WEIGHT_COUNTS[self.method])
        if self.n_points is not None:
            validate_integer("n_points", self.n_points, minimum=3)
            validate_limit("points in a shape", self.n_points)
        if self.sliders is None and self.slide != _DEFAULTS["slide"]:
            raise InputError(f"slide={self.slide!r} requires sliders (--sliders), which names the semilandmarks")
        for name, rows in (("sliders", self.sliders), ("links", self.links)):
            if rows is not None and not (_is_sequence(rows) and all(map(_is_sequence, rows))):
                raise InputError(f"{name} must be a list of tuples of landmark names; got {rows!r:.80}")

    def validate_applicable(self, kind: InputKind) -> None:
        """Raise `InputError` if an option that has no effect on inputs of this `kind` differs from its default."""
        names = [name for name in _INAPPLICABLE_OPTIONS[kind] if getattr(self, name) != _DEFAULTS[name]]
        flags = [f"--{name.replace('_', '-')}" for name in names]
        if kind == "surfaces" and self.method == "bernstein":
            flags.append("--method bernstein")
        if flags:
            raise InputError(
                f"{format_list(flags)} cannot be used with {kind}"
                + ", unless --corresponded is passed" * ("sliders" in names)
            )


_DEFAULTS = {field.name: field.default for field in fields(CorrespondenceOptions)}


class OptionKeywords(TypedDict, total=False):
    """The fields of `CorrespondenceOptions`, as keyword arguments."""

    corresponded: bool
    n_points: int | None
    keep_size: bool
    keep_start: bool
    keep_pose: bool
    keep_boundaries: bool
    align_parts: bool
    mirror: bool
    method: str
    weights: int | None
    optimiser: str | None
    bracket: bool
    reference: str | None
    sliders: LandmarkTuples | None
    slide: str
    links: LandmarkTuples | None
    check_data: bool


class CorrespondenceKeywords(OptionKeywords, total=False):
    """The keyword arguments that `build_model` and `validate` pass on to `correspond`."""

    closed: bool | None
    rng: Rng
    jobs: int
    progress: Progress


class OutOfSampleKeywords(TypedDict, total=False):
    """The keyword arguments of `correspond_to`."""

    corresponded: bool
    landmarks: LandmarkSets | None
    mirror: bool
    keep_start: bool
    keep_pose: bool
    check_data: bool
    jobs: int
    progress: Progress


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple | np.ndarray)
