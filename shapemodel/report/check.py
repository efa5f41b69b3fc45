"""The report of an input: its problems, and a contact sheet."""

from collections import Counter, defaultdict

from shapemodel.checks.arguments import validate_type
from shapemodel.checks.shapes import describe_shape
from shapemodel.data_quality.findings import CHECKS
from shapemodel.geometry.landmarks import collect_landmark_names
from shapemodel.io.dataset import Dataset
from shapemodel.io.paths import PathLike
from shapemodel.plot.wireframe import NO_WIREFRAME, Links, Wireframe, resolve_wireframe
from shapemodel.report.layers import MAX_CARD_COUNT, Card, LayerEncoder
from shapemodel.report.page import write_page


def check_page(inventory: Dataset, path: PathLike, *, links: Links | None = None) -> None:
    """Write the problems of an input, what was checked, and a contact sheet with the flagged specimens first.

    Parameters
    ----------
    inventory : Dataset
        The result of `inspect_dataset`.
    path : path
    links : pairs, optional
        The landmarks to connect.
    """
    validate_type("inventory", inventory, Dataset)
    ids, landmark_names = inventory.ids, collect_landmark_names(inventory.landmarks.values())
    descriptions = {specimen_id: describe_shape(shape) for specimen_id, shape in inventory.shapes.items()}
    flags = _collect_flags(inventory, descriptions, len(landmark_names))
    wireframe = resolve_wireframe(len(landmark_names), landmark_names, links) if landmark_names else NO_WIREFRAME
    problem_ids = {finding.specimen_id for finding in inventory.findings if not finding.repaired}
    encoder = LayerEncoder(len(ids))
    cards = [
        _create_card(inventory, specimen_id, landmark_names, wireframe, encoder)._replace(flags=flags[specimen_id])
        for specimen_id in sorted(ids, key=lambda key: (key not in problem_ids, not flags[key]))[:MAX_CARD_COUNT]
    ]
    write_page(
        path,
        "check.html",
        dataset=inventory,
        ids=ids,
        description_counts=Counter(descriptions.values()),
        landmark_names=landmark_names,
        repairs=[str(finding) for finding in inventory.findings if finding.repaired],
        checks=CHECKS,
        cards=cards,
        page_data=encoder.to_page_data(),
    )


def _collect_flags(dataset: Dataset, descriptions: dict[str, str], landmark_count: int) -> dict[str, list[str]]:
    """Return the short names of each specimen's problems."""
    description_counts = Counter(descriptions.values())
    modal_description = max(description_counts, key=description_counts.__getitem__, default=None)
    flags: dict[str, list[str]] = defaultdict(list)
    for finding in dataset.findings:
        flag = finding.check + " (repaired)" * finding.repaired
        if flag not in flags[finding.specimen_id]:
            flags[finding.specimen_id].append(flag)
    for specimen_id in dataset.ids:
        if descriptions.get(specimen_id) != modal_description:
            flags[specimen_id].append(descriptions.get(specimen_id, "no shape"))
        landmarks = dataset.landmarks.get(specimen_id)
        if missing_count := landmark_count - (0 if landmarks is None else int((~landmarks.missing).sum())):
            flags[specimen_id].append(f"{missing_count} of {landmark_count} landmarks missing")
    return flags


def _create_card(
    dataset: Dataset, specimen_id: str, landmark_names: tuple[str, ...], wireframe: Wireframe, encoder: LayerEncoder
) -> Card:
    layer_indices, details = [], ""
    if (shape := dataset.shapes.get(specimen_id)) is not None:
        layer_indices, details = encoder.add_shape(shape), f"{len(shape):,} points\nradius {shape.radius:.3g}"
        if shape.kind == "curve":
            layer_indices += encoder.add_points(shape.points[:1], "start")
    if specimen_id in dataset.landmarks:
        points = dataset.landmarks[specimen_id].select(landmark_names).points
        layer_indices += encoder.add_points(points, wireframe=wireframe)
    return Card(specimen_id, layer_indices, details)
