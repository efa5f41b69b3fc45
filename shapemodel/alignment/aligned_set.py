"""Specimens in correspondence, after Procrustes alignment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from shapemodel.alignment.procrustes import compute_procrustes_mean, estimate_similarity_transforms
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.landmarks import collect_landmark_names
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape


@dataclass(frozen=True, eq=False, repr=False)
class AlignedSet:
    """Specimens with corresponding points, in a common frame and in the units of the input.

    Attributes
    ----------
    ids : s strings
    points : (s, n, d) array
    cells : (m, 2) or (m, 3) array
        The connectivity of every specimen.
    poses : s poses
        From the aligned frame to each specimen's input frame. That of a mirror image includes the reflection.
    names : k strings
        The landmark names.
    landmarks : (s, k, d) array
        In the aligned frame; NaN where a landmark is missing.
    keep_size : bool
        Whether the poses are rigid, so that size is part of shape.
    individuals : s strings, optional
        Cross-validation keeps the specimens of one individual in one fold.
    cell_labels : (m,) array, optional
    part_names : strings
        The parts of a multi-part shape, as in `Shape`.
    unit_scales : (s,) array, optional
        The factor from each specimen's input coordinates to physical units; NaN if unknown. The default is 1.
    links : pairs of landmark names
        Line segments that figures draw between landmarks.
    correspondence_state : dict of arrays
        Decisions about the whole set that `correspond_to` applies to new specimens. The keys are saved with a model.
    """

    ids: tuple[str, ...]
    points: Array
    cells: Indices
    poses: tuple[Pose, ...]
    names: tuple[str, ...]
    landmarks: Array
    keep_size: bool = False
    individuals: tuple[str, ...] | None = None
    cell_labels: Indices | None = None
    part_names: tuple[str, ...] = ()
    unit_scales: Array | None = None
    links: tuple[tuple[str, str], ...] = ()
    correspondence_state: Mapping[str, Array] = field(default_factory=dict)

    @property
    def mean(self) -> Shape:
        return Shape(self.points.mean(axis=0), self.cells, self.cell_labels, self.part_names)

    @property
    def sizes(self) -> Array:
        """Each specimen's root-mean-square radius before alignment, `(s,)`; NaN if its scale is unknown."""
        radii = compute_centroid_radius(self.points) * [pose.scale for pose in self.poses]
        return np.asarray(radii if self.unit_scales is None else radii * self.unit_scales)

    @property
    def mirrored(self) -> Array:
        """Whether each specimen was reflected, `(s,)`."""
        return np.asarray(np.linalg.det([pose.rotation for pose in self.poses]) < 0)

    @property
    def sites(self) -> Array:
        """Each specimen's points followed by its landmarks, `(s, n + k, d)`."""
        return np.concatenate([self.points, self.landmarks], axis=1)

    def get_shapes(self) -> dict[str, Shape]:
        """The specimens by id, in the aligned frame."""
        return dict(zip(self.ids, map(self.mean.with_points, self.points), strict=True))

    def originals(self) -> dict[str, Shape]:
        """The corresponding points by id, each in its specimen's input frame.

        The triangles of a reflected surface have the opposite winding, so that its normals point outward too.
        """
        direct = self.mean
        reflected = replace(direct, cells=self.cells[:, ::-1].copy()) if direct.kind == "surface" else direct
        shapes = {}
        for index, (specimen_id, is_mirrored) in enumerate(zip(self.ids, self.mirrored, strict=True)):
            shape = (reflected if is_mirrored else direct).with_points(self.poses[index](self.points[index]))
            if self.unit_scales is not None:
                shape = replace(shape, unit_scale=float(self.unit_scales[index]))
            shapes[specimen_id] = shape
        return shapes

    def select(self, indices: Sequence[int] | Indices) -> AlignedSet:
        """The specimens at `indices`, in the same frame."""
        selected = list(indices)
        return replace(
            self,
            ids=tuple(self.ids[index] for index in selected),
            points=self.points[selected],
            poses=tuple(self.poses[index] for index in selected),
            landmarks=self.landmarks[selected],
            individuals=self.individuals and tuple(self.individuals[index] for index in selected),
            unit_scales=None if self.unit_scales is None else self.unit_scales[selected],
        )

    @staticmethod
    def concatenate(sets: Sequence[AlignedSet]) -> AlignedSet:
        """The specimens of `sets`, which share a frame and landmark names. Set-level fields come from the first."""
        individuals = [part.individuals for part in sets if part.individuals]
        unit_scales = [np.ones(len(part)) if part.unit_scales is None else part.unit_scales for part in sets]
        return replace(
            sets[0],
            ids=tuple(chain.from_iterable(part.ids for part in sets)),
            points=np.concatenate([part.points for part in sets]),
            poses=tuple(chain.from_iterable(part.poses for part in sets)),
            landmarks=np.concatenate([part.landmarks for part in sets]),
            individuals=tuple(chain.from_iterable(individuals)) if len(individuals) == len(sets) else None,
            unit_scales=np.concatenate(unit_scales),
        )

    def with_landmarks(self, landmarks: Mapping[str, Mapping[str, Array]]) -> AlignedSet:
        """The same set with `landmarks`: named points by id, each in its specimen's input frame."""
        landmark_sets = [landmarks.get(specimen_id, {}) for specimen_id in self.ids]
        names = collect_landmark_names(landmark_sets)
        missing = np.full(self.points.shape[2], np.nan)
        input_points = np.array([[landmark_set.get(name, missing) for name in names] for landmark_set in landmark_sets])
        input_points = input_points.reshape(len(self), len(names), len(missing))
        aligned_points = [pose.inverse()(points) for pose, points in zip(self.poses, input_points, strict=True)]
        return replace(self, names=names, landmarks=np.array(aligned_points))

    def with_state(self, entries: Mapping[str, Array]) -> AlignedSet:
        """The same set with `entries` added to `correspondence_state`."""
        return replace(self, correspondence_state={**self.correspondence_state, **entries})

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"AlignedSet({len(self)} specimens like {self.mean!r}, {len(self.names)} landmarks)"


def align_specimens(
    ids: Sequence[str],
    points: Array,
    cells: Indices,
    *,
    keep_size: bool = False,
    mirrored_ids: Sequence[str] = (),
    target_points: Array | None = None,
) -> AlignedSet:
    """Full Procrustes alignment of corresponding `points` `(s, n, d)`, each in its specimen's input frame.

    The specimens in `mirrored_ids` are reflected first. The target is `target_points` `(n, d)`, or by default the
    generalised Procrustes mean.
    """
    axis_signs = np.ones((len(ids), 1, points.shape[2]))
    axis_signs[np.isin(list(ids), list(mirrored_ids)), :, 0] = -1
    reflected = points * axis_signs
    if target_points is None:
        target_points = compute_procrustes_mean(reflected, scaling=not keep_size)
    rotations, translations, scales = estimate_similarity_transforms(reflected, target_points, scaling=not keep_size)
    to_aligned_frame = list(map(Pose, rotations * axis_signs, translations, scales.tolist(), strict=True))
    aligned = np.array([pose(specimen) for pose, specimen in zip(to_aligned_frame, points, strict=True)])
    poses = tuple(pose.inverse() for pose in to_aligned_frame)
    return AlignedSet(tuple(ids), aligned, cells, poses, (), aligned[:, :0], keep_size)
