"""Detection of specimens with identical coordinates."""

from collections.abc import Mapping

import numpy as np

from shapemodel.data_quality.findings import Finding
from shapemodel.geometry.arrays import Array

_MIN_POINT_COUNT = 3  # two landmarks may be a common baseline


def find_duplicates(points_by_id: Mapping[str, Array]) -> list[Finding]:
    """Find the specimens that repeat an earlier one. If at least half do, the copies are taken to be intentional."""
    first_ids: dict[int, str] = {}
    findings = []
    for specimen_id, points in points_by_id.items():
        first_id = first_ids.setdefault(hash(points.tobytes()), specimen_id)
        if first_id != specimen_id and np.isfinite(points[:, 0]).sum() >= _MIN_POINT_COUNT:
            findings.append(Finding(specimen_id, "duplicate", f"it is a duplicate of {first_id}"))
    return findings if 2 * len(findings) < len(points_by_id) else []
