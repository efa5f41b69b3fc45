"""The result files of the analyses: a table `NAME.csv`, and companion files and directories `NAME-…` beside it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shapemodel.errors import InputError
from shapemodel.export.output_directory import write_shape_directory
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.io.atomic import open_transaction
from shapemodel.io.filenames import assign_file_stems
from shapemodel.io.tabular.sheets import TABLE_SUFFIXES, Columns, write_columns, write_rows, write_table
from shapemodel.io.writing import write_shape

if TYPE_CHECKING:
    from shapemodel.alignment.aligned_set import AlignedSet
    from shapemodel.analysis.anova import Anova
    from shapemodel.analysis.asymmetry import Asymmetry
    from shapemodel.analysis.classification import Classification
    from shapemodel.analysis.group_comparison import GroupComparison
    from shapemodel.analysis.pairwise import PairwiseComparison
    from shapemodel.analysis.permutation import Effect
    from shapemodel.analysis.pls import PartialLeastSquares
    from shapemodel.analysis.pointwise import EffectMap
    from shapemodel.analysis.regression import Regression
    from shapemodel.analysis.scores import Scores


def validate_table_path(path: Path) -> None:
    """Raise `InputError` unless a table can be written to `path`."""
    if path.suffix.lower() not in TABLE_SUFFIXES or path.is_dir():
        raise InputError(f"{path}: expected a file name that ends in {' or '.join(TABLE_SUFFIXES)}")


def write_scores(
    path: Path, scores: Scores, groups: GroupComparison | None = None, regression: Regression | None = None
) -> None:
    """Write a row for each specimen, with the companions `tests`, `means` and `trend`."""
    table, tests = scores.table(), []
    if groups is not None:
        table = {"shape": table["shape"], "group": [groups.labels.get(name) for name in scores.ids], **table}
        tests.append(_tabulate_test("groups", None, None, groups.effect))
        for pair in groups.pairs:
            row = _tabulate_test("pair", pair.first, pair.second, pair.effect)
            tests.append(row | {"distance": pair.distance, "adjusted_p": pair.adjusted_p})
    if regression is not None:
        for name, values in (("covariate", regression.values), ("regression_score", regression.shape_scores)):
            values_by_id = dict(zip(regression.ids, values.tolist(), strict=True))
            table[name] = list(map(values_by_id.get, scores.ids))
        tests.append(_tabulate_test("regression", regression.covariate, None, regression.effect))
    with _open_results("scores", path, table, ["tests"], ["means", "trend"]) as companions:
        if tests:
            write_table(companions["tests"], tests)
        if groups is not None:
            write_shape_directory(companions["means"], groups.means)
        if regression is not None:
            extremes = {"lowest": regression.values.min(), "highest": regression.values.max()}
            write_shape_directory(
                companions["trend"], {name: regression.shape_at(value) for name, value in extremes.items()}
            )


def write_anova(
    path: Path,
    anova: Anova,
    comparisons: Iterable[PairwiseComparison],
    effect_maps: Sequence[EffectMap],
    fitted: AlignedSet | None,
    corrected: AlignedSet | None,
) -> None:
    """Write the ANOVA table, with the companions `pairwise`, `maps`, `fitted` and `corrected`."""
    pair_rows = [
        dict(zip(table, row, strict=True))
        for table in (comparison.table() for comparison in comparisons)
        for row in zip(*table.values(), strict=True)
    ]
    with _open_results("anova", path, anova.table(), ["pairwise"], ["maps", "fitted", "corrected"]) as companions:
        if pair_rows:
            write_table(companions["pairwise"], pair_rows)
        stems = assign_file_stems(effect_map.term for effect_map in effect_maps)
        for effect_map in effect_maps:
            _write_effect_map(companions["maps"], stems[effect_map.term], effect_map)
        for name, specimens in (("fitted", fitted), ("corrected", corrected)):
            if specimens is not None:
                _write_specimen_directory(companions[name], specimens)


def write_asymmetry(path: Path, asymmetry: Asymmetry) -> None:
    """Write the ANOVA table, with the companions `individuals`, `sides` and `symmetric`."""
    symmetric = asymmetry.symmetric_components
    individuals = {"individual": symmetric.ids, "fluctuating_asymmetry": asymmetry.fluctuating_asymmetries.tolist()}
    with _open_results("asymmetry", path, asymmetry.table(), ["individuals"], ["sides", "symmetric"]) as companions:
        write_columns(companions["individuals"], individuals)
        write_shape_directory(companions["sides"], asymmetry.side_means)
        _write_specimen_directory(companions["symmetric"], symmetric)


def write_pls(path: Path, pls: PartialLeastSquares) -> None:
    """Write a row for each pair of axes, with the companions `scores`, `loadings` and `shapes`."""
    scores = (
        {"shape": pls.ids} | _number_columns("first", pls.first_scores) | _number_columns("second", pls.second_scores)
    )
    with _open_results("pls", path, pls.table(), ["scores", "loadings"], ["shapes"]) as companions:
        write_columns(companions["scores"], scores)
        write_shape_directory(companions["shapes"], pls.shapes)
        if pls.loadings:
            loadings = _number_columns("axis", np.array(list(pls.loadings.values())))
            write_columns(companions["loadings"], {"variable": list(pls.loadings), **loadings})


def write_classification(output_directory: Path, classification: Classification) -> None:
    """Write `confusion.csv`, `specimens.csv`, `probabilities.csv` for unknown specimens, and the directory `axes`."""
    table, known_count, mean = classification.table(), len(classification.labels), classification.mean
    confusion = zip(classification.groups, *classification.confusion_matrix.T.tolist(), strict=True)
    extremes = {}
    for number, (values, axis) in enumerate(
        zip(classification.canonical_scores.T, classification.canonical_axes, strict=True), 1
    ):
        for name, value in (("lowest", values[:known_count].min()), ("highest", values[:known_count].max())):
            extremes[f"CV{number}_{name}"] = mean.with_points(mean.points + value * axis)
    with open_transaction("classify") as transaction:
        transaction.remove_earlier_results(output_directory)
        write_rows(output_directory / "confusion.csv", [("group", *classification.groups), *confusion])
        write_columns(
            output_directory / "specimens.csv", {name: values[:known_count] for name, values in table.items()}
        )
        if len(classification.ids) > known_count:
            unknown = {name: values[known_count:] for name, values in table.items() if name not in ("group", "fold")}
            write_columns(output_directory / "probabilities.csv", unknown)
        write_shape_directory(output_directory / "axes", extremes)


@contextmanager
def _open_results(
    command: str, path: Path, table: Columns, table_names: Iterable[str], directory_names: Iterable[str]
) -> Iterator[dict[str, Path]]:
    """Write `table` to `path`, and yield the companions' paths by name. Those of an earlier run are removed."""
    companions = {name: path.with_name(f"{path.stem}-{name}{path.suffix}") for name in table_names}
    companions |= {name: path.with_name(f"{path.stem}-{name}") for name in directory_names}
    with open_transaction(command, [path]) as transaction:
        for companion in companions.values():
            transaction.remove_earlier_results(companion)
        write_columns(path, table)
        yield companions


def _write_effect_map(directory: Path, stem: str, effect_map: EffectMap) -> None:
    """Write the table, and the mean shape with vertex values: as VTK or, without that library, a surface as PLY."""
    mean = effect_map.scores.shape_at([])
    values = {name: values[: len(mean)] for name, values in effect_map.point_values.items()}
    write_columns(directory / f"{stem}.csv", effect_map.table())
    if find_spec("vtkmodules"):
        write_shape(directory / f"{stem}.vtk", mean, values=values)
    elif mean.kind == "surface":
        write_shape(directory / f"{stem}.ply", mean, values=values)


def _write_specimen_directory(directory: Path, aligned: AlignedSet) -> None:
    """Write input for `build`: the specimens in their common orientation, each at its own size."""
    scales = np.nan_to_num(aligned.sizes / compute_centroid_radius(aligned.points), nan=1)[:, None, None]
    scaled = replace(aligned, points=scales * aligned.points, landmarks=scales * aligned.landmarks)
    shapes = scaled.get_shapes()
    landmarks = {
        name: Landmarks(scaled.names, points)
        for name, points in zip(scaled.ids, scaled.landmarks, strict=True)
        if scaled.names
    }
    write_shape_directory(directory, {} if landmarks and scaled.mean.kind == "points" else shapes, landmarks)


def _number_columns(prefix: str, values: Array) -> dict[str, Sequence[Any]]:
    return {f"{prefix}{number}": column for number, column in enumerate(values.T.tolist(), 1)}


def _tabulate_test(test: str, first: str | None, second: str | None, effect: Effect) -> dict[str, object]:
    return {
        "test": test,
        "first": first,
        "second": second,
        "r_squared": effect.r_squared,
        "f": effect.f,
        "z": effect.z,
        "p_value": effect.p_value,
        "permutations": effect.permutations,
        "units": effect.unit_count,
        "df": effect.df,
        "ss": effect.ss,
        "ms": effect.ms,
    }
