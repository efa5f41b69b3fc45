"""The options with which `scores` and `classify` read specimens that are not among a model's examples."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import shapemodel as sm
from shapemodel.cli import correspondence_options, options
from shapemodel.cli.option_groups import create_option_group

if TYPE_CHECKING:
    from shapemodel.analysis.scores import Scores


@dataclass(frozen=True)
class OutOfSampleOptions:
    """Each field is a command-line option."""

    closed: options.Closed = None
    corresponded: options.Corresponded = False
    labels: options.Labels = None
    landmarks: options.LandmarksFile = None
    keep_start: correspondence_options.KeepStart = False
    keep_pose: correspondence_options.KeepPose = False
    mirror: correspondence_options.Mirror = True
    check_data: correspondence_options.CheckData = True
    jobs: options.Jobs = 1

    def compute_scores(self, model: sm.ShapeModel, inputs: list[Path], quiet: bool) -> Scores:
        """Read `inputs` and score them on `model`. Unless `closed` is given, curves are closed as the model's are."""
        from shapemodel.checks.model_compatibility import validate_curve_closure, validate_shape_kind
        from shapemodel.io.dataset import load_dataset

        dataset = load_dataset(
            inputs, closed=self.closed, corresponded=self.corresponded, labels=self.labels, landmarks=self.landmarks
        ).require_valid()
        if shapes := dataset.shapes:
            mean, shapes_by_source = model.mean, [(dataset.sources[key], shape) for key, shape in shapes.items()]
            validate_shape_kind(*shapes_by_source[0], mean, self.corresponded)
            if self.closed is None:
                validate_curve_closure(shapes_by_source, mean)
                if any(shape.kind == mean.kind and shape.closed != mean.closed for shape in shapes.values()):
                    return replace(self, closed=mean.closed).compute_scores(model, inputs, quiet)
        return sm.scores(
            model,
            shapes or dataset.landmarks,
            landmarks=dataset.landmarks if shapes else None,
            corresponded=self.corresponded,
            keep_start=self.keep_start,
            keep_pose=self.keep_pose,
            mirror=self.mirror,
            check_data=self.check_data,
            jobs=self.jobs,
            progress=not quiet,
        )


add_out_of_sample_options = create_option_group("out_of_sample", OutOfSampleOptions)
