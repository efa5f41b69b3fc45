"""The tables of a cross-validation."""

from pathlib import Path
from typing import TYPE_CHECKING

from shapemodel.io.atomic import open_transaction
from shapemodel.io.tabular.sheets import write_columns, write_table

if TYPE_CHECKING:
    from shapemodel.evaluation.result import Validation


def get_validation_paths(output_directory: Path) -> tuple[Path, Path]:
    """Return the paths of the table of specimens and the table of modes."""
    return output_directory / "specimens.csv", output_directory / "modes.csv"


def write_validation(output_directory: Path, validation: Validation) -> None:
    """Write `specimens.csv`, with each specimen's fold and completion, and `modes.csv`, with the model's metrics."""
    specimens_path, modes_path = get_validation_paths(output_directory)
    rows = []
    for specimen_id, fold in validation.folds.items():
        completion = validation.completions.get(specimen_id)
        rows.append(
            {
                "shape": specimen_id,
                "fold": fold,
                "error": completion and completion.error,
                "coverage": completion and completion.coverage,
                "truth_coverage": completion and completion.truth_coverage,
                "half_width": completion and completion.half_width,
                "converged": completion and completion.converged,
                "failure": validation.failures.get(specimen_id),
            }
        )
    columns = {
        "modes": validation.modes.tolist(),
        "compactness": validation.compactness.tolist(),
        "generalisation": validation.generalisation.tolist(),
        "specificity": validation.specificity.tolist(),
        "held_out_variance": validation.held_out_variance_ratios[: len(validation.modes)].tolist(),
    }
    with open_transaction("validate"):
        write_table(specimens_path, rows)
        write_columns(modes_path, columns)
