"""The text and the size of the pages."""

import html
import json
import re
from dataclasses import replace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.data_quality.findings import CHECKS, Finding
from shapemodel.datasets.hands import hands
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.imaging.silhouette import extract_silhouette
from shapemodel.io.dataset import Dataset


@pytest.fixture
def render_source(tmp_path):
    """Calls a page function with a temporary path, and returns the HTML."""

    def render(write_page, subject, *arguments, **options):
        write_page(subject, tmp_path / "page.html", *arguments, **options)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return render


@pytest.fixture
def render_text(render_source):
    """As `render_source`, but returns the visible text."""

    def render(*arguments, **options):
        text = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", render_source(*arguments, **options))
        return " ".join(html.unescape(text).split())

    return render


def parse_page_data(source):
    return json.loads(re.search(r'id="page-data">(.*?)</script>', source)[1])


def test_methods_describe_how_the_model_was_built(render_text):
    correspondence = sm.correspond(hands(6), n_points=40, keep_size=True)
    model = sm.build_model(correspondence, pca=True)
    text = render_text(sm.report.model_page, model, correspondence, {"seed": 7, "weights": None})
    for phrase in (
        "Shape model of hand0 … hand5",
        "6 specimens, each a 2D open curve",
        "minimising the description length",
        "40 corresponding points",
        "but not size",
        f"explained {sm.scores(model).shares[0]:.1%} of the variance",
        "covariance was the sample covariance",
        "Settings: seed = 7.",
    ):
        assert phrase in text
    text = render_text(sm.report.model_page, model, title="hands.npz")
    assert text.startswith("Shape model: hands.npz")
    assert "description length" not in text


@pytest.mark.parametrize(
    ("mirror", "phrases"),
    [(True, ["and were reflected", "Handedness", ", reflected"]), (False, ["and were not reflected", "mirror image"])],
)
def test_model_page_reports_mirror_images(render_text, mirror, phrases):
    shapes = hands(6, per_segment=1)
    shapes["hand0"] = shapes["hand0"].with_points(shapes["hand0"].points * [-1, 1])
    with pytest.warns(sm.ShapeWarning):
        correspondence = sm.correspond(shapes, corresponded=True, mirror=mirror)
    text = render_text(sm.report.model_page, sm.build_model(correspondence, pca=True), correspondence)
    assert [phrase for phrase in phrases if phrase not in text] == []


@pytest.mark.filterwarnings("ignore::shapemodel.errors.ShapeWarning")
def test_degenerate_models_have_pages(render_text):
    first, second = hands(2, per_segment=1).values()
    assert "too few specimens" in render_text(sm.report.model_page, sm.build_model([first, second], corresponded=True))
    for pca, phrase in ((True, "did not vary"), (False, "The first mode explained")):
        model = sm.build_model([first, first], corresponded=True, pca=pca, check_data=False)
        assert phrase in render_text(sm.report.model_page, model)
    assert "has no examples" in render_text(sm.report.model_page, sm.prior_model(first, sm.kernels.Gaussian(1, 0.1)))


def test_specimens_without_a_card_remain_in_the_morphospace(render_source, monkeypatch):
    monkeypatch.setattr("shapemodel.report.model.MAX_CARD_COUNT", 2)
    model = sm.build_model(hands(5, per_segment=1), corresponded=True, pca=True)
    specimens = parse_page_data(render_source(sm.report.model_page, model))["morphospace"]["specimens"]
    assert sum(specimen["layer"] is not None for specimen in specimens) == 2
    scores = sm.scores(model)
    expected = scores.coefficients / np.sqrt(scores.pca.variances)
    np.testing.assert_allclose([specimen["coefficients"] for specimen in specimens], expected, atol=1e-3)


def test_morphospace_of_a_modified_model_uses_its_eigenfunctions(render_source):
    model = sm.build_model(hands(5, per_segment=1), corresponded=True, pca=True)
    model = model.with_kernel(sm.kernels.Gaussian(model.mean.radius, 0.01 * model.mean.radius))
    source = render_source(sm.report.model_page, model)
    coefficients = np.array(
        [specimen["coefficients"] for specimen in parse_page_data(source)["morphospace"]["specimens"]]
    )
    assert "Mode 1" in source
    np.testing.assert_allclose(
        model.instance(coefficients[0]).points, model.examples.points[0], atol=0.01 * model.mean.radius
    )


def test_analysis_page_has_a_section_for_each_result(render_source):
    shapes = {key: sm.Shape(hand.points[::8]) for key, hand in hands(12, per_segment=1).items()}
    scores, groups = sm.scores(sm.build_model(shapes, corresponded=True, pca=True)), ["<b>", "c", "d"] * 4
    anova = sm.fit_linear_model(scores, "group", {"group": dict(zip(shapes, groups, strict=True))}, permutations=99)
    results = [anova, sm.map_effect(anova, "group"), sm.compare_groups(scores, groups, permutations=99)]
    source = render_source(sm.report.analysis_page, results)
    assert re.findall("<h2>(.*?)</h2>", source) == ["Linear model: group", "Per-point test", "Group comparison"]
    assert source.count("<img") == 3
    assert f"<th>group<td>2<td>{anova.table()['ss'][0]:.3g}" in source
    assert "&lt;b&gt;" in source and "<b>" not in source


def test_layers_have_links_labels_and_parts(render_source):
    landmarks = {key: sm.Landmarks(tuple("abcde"), hand.points[4::12]) for key, hand in hands(5, per_segment=1).items()}
    model = sm.build_model(landmarks, links=[("a", "b")], pca=True)
    assert {"links", "labels"} <= parse_page_data(render_source(sm.report.model_page, model))["layers"][-1].keys()
    posterior = sm.fit(model, sm.LandmarkLikelihood(landmarks["hand0"]), widen=False, rng=0)
    assert "links" in parse_page_data(render_source(sm.report.fit_page, posterior))["layers"][0]
    (mesh,) = knobbed_surfaces(1, resolution=100).values()
    joint = sm.Shape.join({"a": mesh, "b": mesh.with_points(mesh.points + 3 * mesh.radius)})
    assert "partIndices" in parse_page_data(render_source(sm.report.check_page, Dataset({"joint": joint})))["layers"][0]


def test_contact_sheet_lists_flagged_specimens_first(render_text):
    shapes = hands(4, per_segment=1)
    landmarks = {key: sm.Landmarks(("a", "b"), shape.points[:2].copy()) for key, shape in shapes.items()}
    shapes["hand3"] = sm.Shape.curve(shapes["hand3"].points, closed=True)
    landmarks["hand2"].points[0] = np.nan
    text = render_text(sm.report.check_page, Dataset(shapes, landmarks))
    assert re.search(r"hand2 .* 1 of 2 landmarks missing hand3 .* 2D closed curve hand0 .* hand1", text)


def test_check_page_counts_findings_and_lists_problems_before_repairs(render_text):
    findings = [Finding("hand1", "swapped labels", "a and b", True), Finding("hand3", "far point", "point 7 is far")]
    text = render_text(sm.report.check_page, Dataset(hands(4, per_segment=1), findings=findings))
    assert "Problems 1 Repairs 1" in text
    assert re.search(r"hand3: point 7 is far .* hand1: a and b", text)
    assert re.search(r"Contact sheet .* hand3 .* far point hand1 .* swapped labels \(repaired\) hand0 .* hand2", text)
    assert all(description in text for description in CHECKS.values())


def test_unconverged_fit_claims_no_probability(render_text, leaf):
    fit = sm.report.slimmed(sm.fit(leaf, sm.LandmarkLikelihood(leaf.landmarks, noise=0.1), rng=0))._replace(traces={})
    assert "probability of 90%" in render_text(sm.report.fit_page, {"a": fit})
    text = render_text(sm.report.fit_page, {"a": fit._replace(summary=fit.summary | {"converged": False})})
    assert "did not converge" in text
    assert "90%" not in text


def test_fit_page_has_overlays_on_volumes_and_silhouettes(render_source, pebble):
    fit = sm.report.slimmed(sm.fit(pebble, sm.LandmarkLikelihood(pebble.landmarks, noise=0.1), rng=0))._replace(
        traces={}
    )
    volume = sm.Volume(np.arange(27.0).reshape(3, 3, 3), spacing=50, origin=(-50, -50, -50))
    camera = sm.Camera(focal=400, centre=(50, 50), pose=sm.Pose(np.eye(3), np.array([0, 0, 16 * pebble.mean.radius])))
    silhouette = extract_silhouette(sm.render_silhouette(pebble.mean, camera, (100, 100)) > 0.5, camera)
    results = {"scan": fit, "other": fit, "view": fit._replace(silhouettes=[silhouette])}
    source = render_source(sm.report.fit_page, results, {"scan": volume})
    assert re.findall(r'<figcaption>(\w+)</figcaption><img src="data:image/jpeg', source) == ["scan", "view"]
    assert "<th>Volume" in source


def test_validation_page_states_the_completion_cap(render_text):
    validation = sm.validate(
        [sm.Shape(hand.points[::8]) for hand in hands(4, per_segment=1).values()], corresponded=True
    )
    capped = replace(validation, completions=dict(list(validation.completions.items())[:3]), max_completion_count=3)
    assert "completions are capped at 3" in render_text(sm.report.validation_page, capped)


def test_pages_are_written_when_every_specimen_failed(render_text):
    error = sm.InputError("bad\udcff.csv: it has no points")
    assert "it has no points" in render_text(sm.report.check_page, Dataset(failures={"bad": error}))
    assert "it has no points" in render_text(sm.report.fit_page, {"bad": error})


def test_model_page_is_reproducible(render_source):
    model = sm.build_model(hands(5, per_segment=1), corresponded=True, pca=True)
    assert render_source(sm.report.model_page, model) == render_source(sm.report.model_page, model)


@pytest.mark.parametrize("shapes", [hands(1, per_segment=40), knobbed_surfaces(1, resolution=2000)])
def test_page_of_a_thousand_dense_specimens_is_under_ten_megabytes(render_source, shapes, rng):
    (shape,) = shapes.values()
    scales = rng.uniform(0.8, 1.2, (1000, shape.dimension))
    dataset = Dataset({str(index): shape.with_points(shape.points * scale) for index, scale in enumerate(scales)})
    source = render_source(sm.report.check_page, dataset)
    assert len(source) < 10e6
    assert "Shapes are decimated" in source
