"""Fitting to photographs and volumes, beside a classic active shape model (ASM) and a pose-only fit.

The baselines start near the truth; `fit` has no start. Errors are symmetric mean distances between a fit and a shape
that was left out of training. Times are processor seconds for `fit` and its band.
"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import scipy
from measure import IS_QUICK, get_public_data_path, measure_command, measure_time, print_table

import shapemodel as sm
from shapemodel.alignment.procrustes import estimate_pose
from shapemodel.geometry.pose import compute_cayley_rotations
from shapemodel.imaging.image import as_image_data
from shapemodel.imaging.segmentation import rasterise_draws
from shapemodel.io.intensity_volumes import write_nifti
from shapemodel.spatial.closest_points import find_closest_points
from shapemodel.spatial.farthest_point_sampling import sample_even_points

PROFILE_HALF_LENGTH, MAX_OFFSET, STEP_COUNT = 5, 3, 10  # of the ASM, in samples and per level
EXPLAINED_VARIANCE, RIDGE = 0.98, 0.1
START_DEVIATION = 0.03  # of the baselines' start: in radii, radians and log scale
LARGE_VOLUME_SHAPE = (300, 512, 512)
OCCLUSION_DEPTHS, BACKGROUND_MARGIN = (0.2, 0.5), 0.1  # in radii
MIN_HIDDEN_COVERAGE = 0.8  # a band that covers this fraction of the hidden boundary covers the case


class ActiveShapeModel:
    """Cootes's ASM: a coarse-to-fine Mahalanobis search for normalised gradient profiles along each vertex normal,
    followed by projection onto principal components within three standard deviations."""

    def __init__(self, examples, images):
        self.mean = examples.mean
        deviations = (examples.points - self.mean.points).reshape(len(examples), -1)
        _, singular_values, axes = np.linalg.svd(deviations, full_matrices=False)
        variances = singular_values**2 / (len(examples) - 1)
        rank = 1 + np.searchsorted(variances.cumsum(), EXPLAINED_VARIANCE * variances.sum())
        self.axes, self.limits = axes[:rank], 3 * np.sqrt(variances[:rank])
        self.spacing = images[examples.ids[0]].grid.mean_spacing
        self.level_count = 1 + max(int(np.log2(self.mean.radius / self.spacing / 12)), 0)
        profiles = np.array(
            [
                [
                    self.sample_profiles(images[name], *level, shape, 0)[:, 0]
                    for level in self.build_pyramid(images[name])
                ]
                for name, shape in examples.originals().items()
            ]
        )
        self.mean_profiles = profiles.mean(axis=0)
        covariances = np.einsum("slnp,slnq->lnpq", *[profiles - self.mean_profiles] * 2) / (len(profiles) - 1)
        ridge = RIDGE * np.einsum("lnpp->lnp", covariances).mean(axis=2)[..., None, None]
        self.precisions = np.linalg.inv(covariances + ridge * np.eye(covariances.shape[2]))

    def build_pyramid(self, image):
        """Return (level, channels) pairs from fine to coarse."""
        levels = [image.voxels[None] if isinstance(image, sm.Volume) else np.moveaxis(image.pixels, 2, 0)]
        dimension = image.grid.dimension
        while len(levels) < self.level_count:
            blurred = scipy.ndimage.gaussian_filter(levels[-1], [0, *[1] * dimension])
            levels.append(blurred[:, *[slice(None, None, 2)] * dimension])
        return list(enumerate(levels))

    def sample_profiles(self, image, level, channels, shape, max_offset):
        offsets = np.arange(-PROFILE_HALF_LENGTH - max_offset, PROFILE_HALF_LENGTH + max_offset + 1)[:, None]
        points = shape.points[:, None] + 2**level * self.spacing * offsets * shape.normals[:, None]
        indices = image.grid.compute_indices(points).T[::-1] / 2**level
        values = [scipy.ndimage.map_coordinates(channel, indices, order=1, mode="nearest") for channel in channels]
        gradients = np.diff(np.array(values).T, axis=1)
        windows = np.lib.stride_tricks.sliding_window_view(gradients, 2 * PROFILE_HALF_LENGTH, axis=1)
        windows = windows.reshape(len(shape), 2 * max_offset + 1, -1)
        return windows / (np.abs(windows).sum(axis=2, keepdims=True) + 1e-9)

    def fit_image(self, image, pose, *, is_pose_only=False):
        points, limits = self.mean.points, self.limits * (not is_pose_only)
        for level, channels in reversed(self.build_pyramid(image)):
            for _ in range(STEP_COUNT):
                shape = self.mean.with_points(pose(points))
                residuals = self.sample_profiles(image, level, channels, shape, MAX_OFFSET)
                residuals -= self.mean_profiles[level][:, None]
                offsets = np.vecdot(residuals @ self.precisions[level], residuals).argmin(axis=1) - MAX_OFFSET
                targets = shape.points + 2**level * self.spacing * offsets[:, None] * shape.normals
                for _ in range(3):
                    pose = estimate_pose(points, targets)
                    weights = self.axes @ (pose.inverse()(targets) - self.mean.points).ravel()
                    points = self.mean.points + (weights.clip(-limits, limits) @ self.axes).reshape(points.shape)
        return self.mean.with_points(pose(points))


def perturb_pose(pose, mean, rng):
    """Perturb the pose of `mean` about its centroid by `START_DEVIATION`."""
    rotation = compute_cayley_rotations(rng.normal(0, START_DEVIATION, 1 if mean.dimension == 2 else 3))
    scale, translation = np.exp(rng.normal(0, START_DEVIATION)), rng.normal(0, START_DEVIATION, mean.dimension)
    return pose @ sm.Pose(rotation, mean.centroid - scale * rotation @ mean.centroid + mean.radius * translation, scale)


def compute_error(fitted, truth):
    pairs = (fitted, truth), (truth, fitted)
    return np.mean(
        [find_closest_points(first, sample_even_points(second, 400)).distances.mean() for first, second in pairs]
    )


def compute_dice(shape, expected_mask, grid):
    mask = rasterise_draws(shape, shape.points[None], grid).mask > 0
    return 2 * (mask & expected_mask).sum() / (mask.sum() + expected_mask.sum())


def evaluate_fold(model, profiles, images, truths):
    """Yield, for each of `truths`: its image, the posterior, the seconds, the ASM's fit and the pose-only fit."""
    baseline, rng = ActiveShapeModel(model.examples, images), np.random.default_rng(0)
    for index, (name, truth) in enumerate(truths.items()):
        image = images[name]

        def fit_with_band(image=image):
            posterior = sm.fit(model, sm.ImageLikelihood(image, profiles), rng=0)
            posterior.band(0.9)
            return posterior

        seconds, posterior = measure_time(fit_with_band, 1 + (index == 0), time.process_time)  # loads compiled code
        true_points = truth.points  # if these do not correspond, the closest points to the fit stand for them
        if len(truth) != len(model.mean):
            true_points = find_closest_points(truth, posterior.mean.points).points
        start = perturb_pose(estimate_pose(model.mean.points, true_points), model.mean, rng)
        fits = [baseline.fit_image(image, start, is_pose_only=is_pose_only) for is_pose_only in (False, True)]
        yield truth, image, posterior, seconds, *fits


def summarise_results(results):
    """Return the three mean errors, the ratio to the ASM, the coverage, the converged fraction and the seconds."""
    rows = [
        [
            *(compute_error(fitted, truth) for fitted in (posterior.mean, *baselines)),
            np.mean(find_closest_points(truth, posterior.mean.points).distances <= posterior.band(0.9).half_width),
            posterior.converged,
            seconds,
        ]
        for truth, _, posterior, seconds, *baselines in results
    ]
    error, asm_error, pose_only_error, *others = np.mean(rows, axis=0).tolist()
    return error, asm_error, pose_only_error, error / asm_error, *others


def generate_photograph_sets():
    """Yield a label, outlines in correspondence, their images, and the held-out ids of each fold."""
    outlines, images = sm.datasets.photographs(sm.datasets.hands(16 if IS_QUICK else 40))
    yield "Synthetic hands", outlines, images, [list(outlines)[::4]]
    if IS_QUICK:
        return
    trilobites = sm.correspond(dict(list(sm.datasets.load_trilobites().shapes.items())[:40])).aligned.originals()
    outlines, images = sm.datasets.photographs(trilobites)
    yield "Trilobites, rendered", outlines, images, [list(outlines)[::4]]
    if directory := get_public_data_path("hands"):
        outlines = sm.read_shapes(directory / "outlines", closed=False)
        folds = np.reshape(list(outlines), (4, -1)).tolist()  # one person each
        yield "Hands", outlines, sm.read_images(directory / "images"), folds
        grey_images = {name: image.pixels.mean(axis=2) for name, image in sm.read_images(directory / "images").items()}
        yield "Hands, grey", outlines, {name: as_image_data(pixels) for name, pixels in grey_images.items()}, folds


def train_folds(outlines, images, folds):
    """Yield a model, its profiles and the held-out outlines for each of `folds`."""
    for held_out_ids in folds:
        training = {name: outline for name, outline in outlines.items() if name not in held_out_ids}
        model = sm.build_model(training, corresponded=True)
        yield model, sm.learn_profiles(model, images), {name: outlines[name] for name in held_out_ids}


def measure_photographs(images, trained_folds):
    results = []
    for model, profiles, truths in trained_folds:
        results += evaluate_fold(model, profiles, images, dict(list(truths.items())[::2]))
    return summarise_results(results)


def occlude_image(image, truth, rng):
    """Paint a disc or a half-plane with the nearest background; return the image and the hidden points of `truth`."""
    points, depth = sample_even_points(truth, 400), truth.radius * rng.uniform(*OCCLUSION_DEPTHS)
    is_disc, centre = rng.random() < 0.5, rng.choice(points)
    direction = (centre - truth.centroid) / np.linalg.norm(centre - truth.centroid)

    def compute_depths(positions):
        if is_disc:
            return depth - np.linalg.norm(positions - centre, axis=-1)
        return positions @ direction - (points @ direction).max() + depth

    if not truth.closed and compute_depths(truth.points[[0, -1]]).max() > 0:  # the object may continue there
        return occlude_image(image, truth, rng)
    distances = scipy.ndimage.distance_transform_edt(rasterise_draws(truth, truth.points[None], image.grid).mask == 0)
    is_foreground = distances < BACKGROUND_MARGIN * truth.radius
    nearest = scipy.ndimage.distance_transform_edt(is_foreground, return_distances=False, return_indices=True)
    opacity = scipy.special.ndtr(compute_depths(np.dstack(np.indices(image.grid.shape)[::-1])))[..., None]
    pixels = image.pixels + opacity * (image.pixels[*nearest] - image.pixels)
    return sm.Image(pixels), points[compute_depths(points) > 0]


def compute_band_coverage(posterior, points):
    """Return the fraction of `points` that are within the 90% band."""
    closest = find_closest_points(posterior.mean, points)
    half_widths = np.vecdot(posterior.band(0.9).half_width[closest.vertices], closest.barycentric_weights)
    return np.mean(closest.distances <= half_widths)


def measure_occlusions(images, trained_folds):
    rng, rows = np.random.default_rng(0), []
    for model, profiles, truths in trained_folds:
        for name, truth in truths.items():
            occluded_image, hidden_points = occlude_image(images[name], truth, rng)
            unoccluded, occluded = (
                sm.fit(model, sm.ImageLikelihood(image, profiles), rng=0) for image in (images[name], occluded_image)
            )
            coverage = compute_band_coverage(occluded, hidden_points)
            rows.append([occluded.poor, occluded.poor or coverage >= MIN_HIDDEN_COVERAGE, coverage, unoccluded.poor])
    return len(rows), *np.mean(rows, axis=0).tolist()


def embed_volume(volume, shape, rng):
    """Set `volume` at a random position in smooth noise of the given array `shape` and the same histogram."""
    noise = scipy.ndimage.gaussian_filter(rng.standard_normal(shape, dtype=np.float32), 1.5)
    levels = np.quantile(volume.voxels, scipy.special.ndtr(np.linspace(-4, 4, 256))).astype(np.float32)
    voxels = levels[(noise * (32 / noise.std()) + 128).clip(0, 255).astype(np.uint8)]
    offset = rng.integers(0, np.subtract(shape, volume.voxels.shape) + 1)
    voxels[*map(slice, offset, offset + volume.voxels.shape, strict=True)] = volume.voxels
    return sm.Volume(voxels, volume.grid.spacing, volume.grid.compute_points(-offset[::-1]), volume.grid.direction)


def load_volume_set():
    """Return a label, a model, the volumes, the held-out surfaces and their masks."""
    if not IS_QUICK and (directory := get_public_data_path("hippocampi")):
        surfaces = sm.read_shapes(directory / "labels", labels="1+2")
        volumes, test_ids = sm.read_images(directory / "images"), list(surfaces)[30:]
        model = sm.build_model(dict(list(surfaces.items())[:30]), rng=0)
        masks = {name: sm.read_image(directory / "labels" / f"{name}.nii.gz").voxels > 0 for name in test_ids}
        return "Hippocampi", model, volumes, {name: surfaces[name] for name in test_ids}, masks
    surfaces, volumes = sm.datasets.render_volumes(sm.datasets.knobbed_surfaces(10 if IS_QUICK else 30))
    truths = dict(list(surfaces.items())[::5])
    model = sm.build_model({name: shape for name, shape in surfaces.items() if name not in truths}, corresponded=True)
    masks = {
        name: rasterise_draws(shape, shape.points[None], volumes[name].grid).mask > 0 for name, shape in truths.items()
    }
    return "Synthetic", model, volumes, truths, masks


def measure_volumes(label, model, profiles, volumes, truths, masks):
    variants, rng = {label: volumes}, np.random.default_rng(0)
    if not IS_QUICK:
        embedded = {name: embed_volume(volumes[name], 3 * np.array(masks[name].shape), rng) for name in truths}
        variants[f"{label}, in 3 × the width"] = dict(volumes) | embedded
    for variant, images in variants.items():
        results = list(evaluate_fold(model, profiles, images, truths))
        dice = [
            [compute_dice(fitted, masks[name], volumes[name].grid) for fitted in (posterior.mean, *baselines)]
            for name, (_, _, posterior, _, *baselines) in zip(truths, results, strict=True)
        ]
        yield variant, *np.mean(dice, axis=0).tolist(), *summarise_results(results)


def measure_large_volume(model, profiles, volume):
    """Yield the cost of the whole command on a volume of the size of a CT scan."""
    large_volume = embed_volume(volume, LARGE_VOLUME_SHAPE, np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        sm.save_profiles(directory / "model.npz", model, profiles)
        write_nifti(directory / "scan.nii.gz", large_volume.voxels, large_volume.grid)
        cost = measure_command(
            "fit", directory / "model.npz", "--image", directory / "scan.nii.gz", "-o", directory / "fit"
        )
    yield (
        large_volume.grid.format_size(),
        cost.processor_seconds,
        cost.megabytes,
        cost.megabytes * 1e6 / large_volume.voxels.nbytes,
    )


def main():
    warnings.simplefilter("ignore", sm.ShapeWarning)
    columns = ["Error", "ASM", "Pose only", "Ratio to ASM", "Coverage", "Converged", "Seconds"]
    photograph_sets = [
        (label, images, list(train_folds(outlines, images, folds)))
        for label, outlines, images, folds in generate_photograph_sets()
    ]
    rows = ((label, *measure_photographs(*data)) for label, *data in photograph_sets)
    print_table("Photographs, errors in pixels", ["Set", *columns], rows)
    print_table(
        "Occluders that resemble the background",
        ["Set", "Cases", "Flagged", "Flagged or covered", "Coverage of the hidden part", "Unoccluded, flagged"],
        ((label, *measure_occlusions(*data)) for label, *data in photograph_sets),
    )
    label, model, volumes, truths, masks = load_volume_set()
    profiles = sm.learn_profiles(model, volumes)
    rows = measure_volumes(label, model, profiles, volumes, truths, masks)
    print_table("Volumes, errors in mm", ["Set", "Dice", "ASM", "Pose only", *columns], rows)
    if not IS_QUICK:
        rows = measure_large_volume(model, profiles, volumes[next(iter(truths))])
        print_table("A large volume", ["Size", "Seconds", "Peak MB", "Ratio to its float32 voxels"], rows)


if __name__ == "__main__":
    main()
