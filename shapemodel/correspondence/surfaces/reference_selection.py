"""Selection of the specimen from which the first template is built."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from shapemodel.correspondence.surfaces.nearest_neighbours import match_posed_samples, transform_oriented_points
from shapemodel.correspondence.surfaces.rigid_initialisation import find_best_rigid_pose
from shapemodel.correspondence.surfaces.specimen import ASSEMBLY_SAMPLE_COUNT, SampledSpecimen


def select_medoid(specimens: Mapping[str, SampledSpecimen]) -> str:
    """Return the id with the least total distance to the others, among those with the modal topology.

    Every result inherits its holes and handles. Specimens with more landmarks are preferred, as the reference's
    landmarks guide the first round, and then those of the more frequent handedness.
    """
    surfaces = [specimen.assembly for specimen in specimens.values()]
    aligned, handednesses = [surfaces[0].samples[:ASSEMBLY_SAMPLE_COUNT]], [1]
    for surface in surfaces[1:]:
        pose, normal_orientation, *_ = find_best_rigid_pose(surface, surfaces[0])
        aligned.append(transform_oriented_points(surface.samples[:ASSEMBLY_SAMPLE_COUNT], pose, normal_orientation))
        handednesses.append(pose.handedness)
    distances = np.sum([np.sqrt(match_posed_samples(np.array(aligned), samples)[2]) for samples in aligned], axis=0)
    euler_numbers = [surface.euler_number for surface in surfaces]
    topology_counts, majority = Counter(euler_numbers), np.sign(sum(handednesses))
    keys = [
        (-topology_counts[euler_number], -euler_number, -len(surface.landmarks), sign == -majority, distance)
        for surface, euler_number, sign, distance in zip(surfaces, euler_numbers, handednesses, distances, strict=True)
    ]
    return list(specimens)[keys.index(min(keys))]
