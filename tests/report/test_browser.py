"""The pages in headless Chromium and Firefox, at laptop and phone widths."""

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.datasets.hands import hands
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.fitting.bands import Band
from shapemodel.io.dataset import Dataset

MARKUP_ID = "<b>x</b>"
SCRIPT_ID = '"</script><img src=x onerror=alert(1)>{{ 1 }}'
PHONE_WIDTH = 360
EXPLORER_CANVAS = ".explorer canvas"
DIALOG_CANVAS = "dialog canvas"


@pytest.fixture(scope="module")
def shapes():
    """Hands, of which MARKUP_ID is stretched into an outlier."""
    shapes = hands(16, per_segment=1)
    shapes[SCRIPT_ID], outlier = shapes.pop("hand00"), shapes.pop("hand01")
    return shapes | {MARKUP_ID: outlier.with_points(outlier.points * [2.5, 1])}


@pytest.fixture(scope="module")
def landmarks(shapes):
    return {key: sm.Landmarks((MARKUP_ID, *"abcd"), shape.points[4::12]) for key, shape in shapes.items()}


@pytest.fixture(scope="module")
def model(shapes, landmarks):
    return sm.build_model(shapes, landmarks=landmarks, corresponded=True, check_data=False)


@pytest.fixture(scope="module")
def scores(model):
    return sm.scores(model)


@pytest.fixture(scope="module")
def validation(shapes, landmarks):
    ids = list(shapes)[-6:]
    subsets = {key: shapes[key] for key in ids}, {key: landmarks[key] for key in ids}
    return sm.validate(subsets[0], landmarks=subsets[1], corresponded=True, check_data=False, folds=2)


@pytest.fixture(scope="module")
def pages(tmp_path_factory, shapes, landmarks, model, validation):
    """The directory of the pages that the tests open."""
    directory = tmp_path_factory.mktemp("pages")
    groups = {
        "Parity": {key: f"{index % 2}{MARKUP_ID}" for index, key in enumerate(shapes)},
        "All": dict.fromkeys(shapes, "a"),
    }
    sm.report.model_page(model, directory / "model.html", None, {MARKUP_ID: SCRIPT_ID}, groups=groups)
    surface_model = sm.build_model(knobbed_surfaces(5, resolution=200), corresponded=True, pca=True)
    sm.report.model_page(surface_model, directory / "surface.html")
    dataset = Dataset(shapes, landmarks, failures={"a": sm.InputError(MARKUP_ID)}, warnings=[SCRIPT_ID])
    sm.report.check_page(dataset, directory / "check.html")
    sm.report.validation_page(validation, directory / "validation.html")

    anova = sm.fit_linear_model(sm.scores(model), "parity", {"parity": groups["Parity"]}, permutations=99)
    sm.report.analysis_page([anova, sm.compare_means(anova, "parity")], directory / "analysis.html", title=MARKUP_ID)

    fit = sm.report.slimmed(sm.fit(model, sm.LandmarkLikelihood(landmarks["hand02"]), rng=0))
    spike = sm.Shape.curve([(-5, 0.01), (0, 0.01), (5, 0), (0, -0.01), (-5, -0.01)], closed=False)
    corner = sm.Shape.curve([(20, 80), (20, 20), (80, 20)], closed=False)
    base_fit = fit._replace(observed=np.empty((0, 2)), traces={})
    results = {
        MARKUP_ID: base_fit._replace(
            band=Band(spike, np.full(5, 2.0), 0.9), summary=fit.summary | {"converged": False, "r_hat": np.inf}
        ),
        "landmarks": fit,
        "image": base_fit._replace(band=Band(corner, np.ones(3), 0.9), observed=corner.points[2:]),
        "surface": base_fit._replace(band=Band(surface_model.mean, np.linspace(0, 2.5, len(surface_model.mean)), 0.9)),
        SCRIPT_ID: sm.InputError(MARKUP_ID),
    }
    top_half_black = sm.Image(np.repeat([0.0, 1.0], 5000).reshape(100, 100))
    sm.report.fit_page(results, directory / "fit.html", {"image": top_half_black})
    return directory


def measure_blue_extent(pixels):
    rows, columns = np.nonzero(pixels[..., 2] - pixels[..., 0] > 100)
    return np.array([np.ptp(columns), np.ptp(rows)])


def compute_aspect_ratio(points):
    return np.divide(*np.ptp(points, axis=0))


def measure_aspect_ratio(page, canvas_selector):
    """The aspect ratio of the blue shape as it is displayed, after any CSS scaling of the canvas."""
    pixels = page.get_pixels(canvas_selector)
    return np.divide(*(measure_blue_extent(pixels) * page.get_boxes(canvas_selector)[0, 2:] / pixels.shape[1::-1]))


def enlarge_card(page, index):
    page.activate_element(".card", index)
    return page.get_pixels(DIALOG_CANVAS)


@pytest.mark.parametrize(("pointer", "width"), [("mouse", 1280), ("touch", PHONE_WIDTH)])
def test_morphospace_point_shows_its_specimen(open_page, pages, scores, pointer, width):
    index = scores.ids.index(MARKUP_ID)
    with open_page(pages / "model.html", width) as page:
        position = page.scroll_to_centre(".plot .marker", index)
        (page.driver.move_mouse if pointer == "mouse" else page.driver.tap)(position)
        assert page.get_text(".plot .cursor") == MARKUP_ID
        assert page.get_text(".caption") == f"{MARKUP_ID} · 1{MARKUP_ID} · a"
        expected_ratio = compute_aspect_ratio(scores.aligned.points[index])
        assert measure_aspect_ratio(page, EXPLORER_CANVAS) == pytest.approx(expected_ratio, rel=0.05)
        assert page.get_text(
            "output"
        ) == f"{scores.coefficients[index, 0] / scores.pca.variances[0] ** 0.5:.1f} SD".replace("-", "−")
        page.driver.move_mouse([1, 1])
        assert page.get_text(".caption").startswith("Mean" if pointer == "mouse" else MARKUP_ID)


def test_morphospace_is_operable_by_keyboard_and_search(open_page, pages, scores):
    with open_page(pages / "model.html") as page:
        for key, expected_id in [("PageDown", scores.ids[0]), ("PageUp", scores.ids[-1])]:
            page.press_key(".plot", key)
            assert page.get_text(".plot .cursor") == expected_id
        first_scores = dict(zip(scores.ids, scores.coefficients[:, 0], strict=True))
        page.set_value("input[type=search]", start_id := sorted(first_scores, key=first_scores.get)[8])
        assert page.get_text(".plot .cursor") == start_id
        page.press_key(".plot", "ArrowRight")
        assert first_scores[page.get_text(".plot .cursor")] > first_scores[start_id]


def test_morphospace_follows_the_selected_axes_and_grouping(open_page, pages, scores):
    with open_page(pages / "model.html") as page:
        assert page.get_texts(".legend li") == [f"0{MARKUP_ID}", f"1{MARKUP_ID}"]
        assert len(set(page.query_all(".plot .marker", "element.getAttribute('fill')"))) == 2
        page.set_value("[name=grouping]", "None")
        assert len(set(page.query_all(".plot .marker", "element.getAttribute('fill')"))) == 1
        page.set_value("[name=x]", page.get_texts("[name=x] option")[2])
        boxes = page.get_boxes(".plot .marker")
    positions, expected = (
        (boxes[:, :2] - boxes[0, :2]) * [1, -1],
        (scores.coefficients - scores.coefficients[0])[:, [2, 1]],
    )
    assert positions == pytest.approx(expected * np.abs(positions).max() / np.abs(expected).max(), abs=1)


def test_selecting_an_empty_position_sets_two_sliders(open_page, pages):
    with open_page(pages / "model.html") as page:
        page.scroll_to_centre(".plot")
        left, top, width, _ = page.get_boxes(".plot")[0]
        position = [round(left + width / 2), round(top + 15)]
        page.driver.drag_mouse(position, position)
        assert page.get_text(".caption") == "Model instance"
        assert [text != "0.0 SD" for text in page.get_texts("output")[:3]] == [True, True, False]
        cursor = page.get_boxes(".plot .cursor circle")[0]
    assert cursor[:2] + cursor[2:] / 2 == pytest.approx(position, abs=1.5)


def test_slider_moves_the_shape_at_a_fixed_scale(open_page, pages, scores):
    with open_page(pages / "model.html") as page:
        mean_pixels = page.get_pixels(EXPLORER_CANVAS)
        page.set_value(".sliders label:first-child input", "3")
        displaced_pixels = page.get_pixels(EXPLORER_CANVAS)
        assert page.get_text(".explorer .zoom") == ""
        page.activate_element("#mean")
        assert np.array_equal(page.get_pixels(EXPLORER_CANVAS), mean_pixels)
    mean_extent, displaced_extent = (
        np.ptp(scores.shape_at([deviations * scores.pca.variances[0] ** 0.5]).points, axis=0) for deviations in (0, 3)
    )
    pixels_per_unit = measure_blue_extent(mean_pixels)[1] / mean_extent[1]
    assert np.abs(displaced_extent - mean_extent).max() * pixels_per_unit > 20
    assert measure_blue_extent(mean_pixels) == pytest.approx(mean_extent * pixels_per_unit, abs=4)
    assert measure_blue_extent(displaced_pixels) == pytest.approx(displaced_extent * pixels_per_unit, abs=4)


def test_surface_has_displacement_colours_rotation_and_reset(open_page, pages):
    with open_page(pages / "surface.html") as page:
        assert np.ptp(page.get_pixels(EXPLORER_CANVAS), axis=2).max() < 10
        page.set_value(".sliders label:first-child input", "-3")
        displaced_pixels = page.get_pixels(EXPLORER_CANVAS)
        assert np.ptp(displaced_pixels, axis=2).max() > 50
        assert page.get_text(".explorer .quantity") == "Displacement along the normal"
        x, y = page.scroll_to_centre(EXPLORER_CANVAS)
        page.driver.drag_mouse([x, y], [x + 100, y + 30])
        rotated_pixels = page.get_pixels(EXPLORER_CANVAS)
        assert (rotated_pixels != displaced_pixels).mean() > 0.05
        assert (rotated_pixels[[0, -1]] == 255).all()
        page.activate_element(".explorer .reset-view")
        assert np.array_equal(page.get_pixels(EXPLORER_CANVAS), displaced_pixels)


def test_viewer_reports_when_it_zooms_out(open_page, tmp_path):
    square = sm.Shape.curve([(-1, -1), (1, -1), (1, 1), (-1, 1)], closed=True)
    model = sm.prior_model(square, sm.kernels.Gaussian(1, 0.5))
    sm.report.model_page(model, tmp_path / "prior.html")
    signs = np.sign(model.basis[2, 1])  # each mode raises one top corner
    with open_page(tmp_path / "prior.html") as page:
        assert page.get_text(".explorer .zoom") == ""
        for number, sign in enumerate(signs, 1):
            page.set_value(f".sliders label:nth-child({number}) input", str(3 * sign))
        assert page.get_text(".explorer .zoom").startswith("Zoomed out to")


def test_dialog_steps_through_specimens_and_keeps_aspect_after_a_resize(open_page, pages, shapes):
    ids = list(shapes)
    with open_page(pages / "check.html") as page:
        assert page.get_texts(".card strong") == ids
        assert page.get_texts(".messages li") == [MARKUP_ID, SCRIPT_ID]
        page.activate_element(".card")
        page.activate_element("dialog .next")
        assert page.get_text("dialog strong") == ids[1]
        page.activate_element("dialog .previous")
        page.press_key("dialog .previous", "ArrowLeft")
        assert (page.get_text("dialog strong"), page.get_text("dialog .position")) == (MARKUP_ID, "16 of 16")
        page.driver.set_width(PHONE_WIDTH)
        expected_ratio = compute_aspect_ratio(shapes[MARKUP_ID].points)
        assert measure_aspect_ratio(page, DIALOG_CANVAS) == pytest.approx(expected_ratio, rel=0.05)
        page.activate_element("dialog .previous")
        assert page.get_text("dialog strong") == SCRIPT_ID
        assert np.ptp(page.get_boxes("dialog form button, dialog nav button")[:, 3]) < 1  # no label wraps


@pytest.mark.parametrize("page_name", ["check", "model", "fit", "validation"])
def test_phone_layout_has_two_card_columns_and_legible_charts(open_page, pages, page_name):
    with open_page(pages / f"{page_name}.html", PHONE_WIDTH) as page:
        page.scroll_to_centre(".card")
        assert len(set(page.get_boxes(".card")[:, 0])) == 2
        assert measure_blue_extent(page.get_pixels(".card:first-child canvas")).max() > 50
        assert all(scale > 0.7 for scale in page.query_all("img", "element.width / element.naturalWidth"))
        assert all(page.query_all(".messages", "element.scrollWidth <= element.clientWidth"))


def test_analysis_page_shows_its_tables_and_figures(open_page, pages):
    with open_page(pages / "analysis.html", PHONE_WIDTH) as page:
        assert page.get_text("h1") == f"Shape analysis: {MARKUP_ID}"
        assert page.get_texts("section:first-of-type tbody th") == ["parity", "residual", "total"]
        assert [scale > 0.7 for scale in page.query_all("img", "element.width / element.naturalWidth")] == [True] * 2


def test_fit_page_draws_bands_images_and_surfaces(open_page, pages):
    with open_page(pages / "fit.html") as page:
        assert page.get_texts(".flagged strong") == [MARKUP_ID]
        assert page.get_text("li") == f"{SCRIPT_ID}: {MARKUP_ID}"
        spike_pixels = enlarge_card(page, 0)
        page.activate_element("dialog form button")
        image_pixels = enlarge_card(page, 2)
        assert page.query_all("dialog .colour-bar", "element.checkVisibility()") == [False]
        page.activate_element("dialog .next")
        assert page.query_all("dialog .colour-bar", "element.checkVisibility()") == [True]
        assert page.get_text("dialog .colour-bar") == "0 2.5 Half-width of the 90% band"
    band_row = spike_pixels[round(len(spike_pixels) / 2 - spike_pixels.shape[1] / 14), 50:-50]
    assert np.ptp(band_row, axis=0).max() <= 1
    assert band_row[0, 0] < 220
    row, column = np.argwhere(image_pixels[..., 0] - image_pixels[..., 2] > 150).mean(axis=0).astype(int)
    assert row < len(image_pixels) / 2 and column > image_pixels.shape[1] / 2
    assert image_pixels[row + 30, column].max() < 20


def test_validation_page_recommends_a_mode_count_and_sorts_by_error(open_page, pages, validation):
    with open_page(pages / "validation.html") as page:
        assert page.get_text("#recommendation").startswith(f"Keep {validation.recommended_mode_count} mode")
        assert validation.mode_count_rule in page.get_text("#recommendation")
        assert f"Truth coverage{validation.truth_coverage:.1%}" in page.get_text(".statistics")
        errors = [validation.completions[specimen_id].error for specimen_id in page.get_texts(".card strong")]
        assert errors == sorted(errors, reverse=True)
        assert measure_blue_extent(enlarge_card(page, 0)).min() > 100
