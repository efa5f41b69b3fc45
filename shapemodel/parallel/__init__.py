"""A parallel map over specimens, with progress reporting, whose results do not depend on the number of workers."""

from shapemodel.parallel.cluster import on_cluster
from shapemodel.parallel.parallel_map import map_specimens, validate_jobs
from shapemodel.parallel.progress import Progress, track_progress
from shapemodel.parallel.reproducibility import Rng, create_generator, create_specimen_generators, limit_blas_threads

__all__ = [
    "Progress",
    "Rng",
    "create_generator",
    "create_specimen_generators",
    "limit_blas_threads",
    "map_specimens",
    "on_cluster",
    "track_progress",
    "validate_jobs",
]
