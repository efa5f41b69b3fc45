"""`shapemodel sample`."""

from itertools import batched
from typing import Annotated

from typer import Option

import shapemodel as sm
from shapemodel.cli import options

_MAX_BATCH_POINT_COUNT = 2_000_000  # drawn at once, so that memory does not grow with the number of samples


def sample(
    model_path: options.ModelFile,
    output: options.OutputDirectory,
    count: Annotated[int, Option("--count", "-n", min=1, help="The number of shapes to draw.")] = 10,
    rank: Annotated[int | None, Option(help="Use only this many leading modes.")] = None,
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
) -> None:
    """Draw random shapes from a model, one a file, replacing the directory's earlier samples."""
    import numpy as np

    from shapemodel.export.output_directory import warn_unrelated_shapes
    from shapemodel.geometry.limits import LIMITS, validate_limit
    from shapemodel.io.atomic import get_transaction
    from shapemodel.io.writing import get_default_suffix
    from shapemodel.parallel import track_progress

    validate_limit("shapes", count)
    model = sm.load_model(model_path)
    model = model if rank is None else model.truncate(rank)
    digit_count, suffix = len(str(count)), get_default_suffix(model.reference)
    paths = [output / f"sample_{number:0{digit_count}}{suffix}" for number in range(1, count + 1)]
    # The samples replace any other series, whatever its zero padding. Each series has one of these file names.
    series_paths = [output / f"sample_{10**exponent}{suffix}" for exponent in range(len(str(LIMITS["shapes"])))]
    get_transaction().validate_replaceable(dict.fromkeys([*paths, *series_paths]))
    get_transaction().remove_earlier_results(output)
    rng = np.random.default_rng(seed)
    batches = list(batched(paths, max(_MAX_BATCH_POINT_COUNT // len(model.reference), 1), strict=False))
    with track_progress(not quiet and len(batches) > 1, "Sampling", len(batches)) as advance:
        for batch in batches:
            for path, shape in zip(batch, model.sample(len(batch), rng), strict=True):
                sm.write_shape(path, shape)
            advance()
    warn_unrelated_shapes(output)
