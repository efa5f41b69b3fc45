import shapemodel as sm
from shapemodel.cli.inputs import parse_column_argument, read_specimens

SQUARE = "x,y\n0,0\n1,0\n1,1\n0,1\n"


def test_check_summarises_the_input(run, tmp_path):
    outline = "CURVES=1\nPOINTS=4\n0 0\n100 0\n100 100\n0 100\n"
    (tmp_path / "a.tps").write_text(f"LM=2\n0 0\n-1 -1\n{outline}ID=a\nSCALE=0.5\nLM=2\n0 0\n9 9\n{outline}ID=b\n")
    status, out, err = run("check", tmp_path / "a.tps")
    assert status == 0
    for expected in ("2: a, b", "2 × 2D closed curve", "0.5, applied to 1 of 2", "1: a (2)", "Problems   none"):
        assert expected in out
    assert "unknown: b" in err


def test_check_lists_every_problem_and_still_prints_the_summary(run, tmp_path):
    (directory := tmp_path / "curves").mkdir()
    for name, content in {"a": SQUARE, "b": SQUARE + "0,0.5\n", "c": "", "d": "x,y\n1,one\n"}.items():
        (directory / f"{name}.csv").write_text(content)
    (tmp_path / "landmarks.csv").write_text("shape,landmark,x,y\naa,tip,1,1\n")
    status, out, err = run("check", directory, "--corresponded", "--landmarks", tmp_path / "landmarks.csv")
    assert (status, "4 to 5" in out) == (2, True)
    for cause in ("c.csv: the file is empty", "d.csv: line 2", "a has 4, but b has 5", "the nearest is 'a'"):
        assert cause in err


def test_check_reports_the_errors_of_build(run, tmp_path):
    rows = [f"{name},{row}" for name in "ab" for row in ("p,0,0", "q,1,0", "r,0,2")] + ["c,p,0,0", "c,q,,", "c,r,,"]
    (tmp_path / "landmarks.csv").write_text("\n".join(["shape,landmark,x,y", *rows]))
    status, _, err = run("check", tmp_path / "landmarks.csv")
    assert (status, "too many landmarks are missing to estimate them in c" in err) == (2, True)

    (tmp_path / "a.particles").write_text("0 0 0\n1 0 0\n0 1 0\n0 0 1\n")
    status, _, err = run("check", tmp_path / "a.particles")
    assert (status, "needs at least two" in err, "only with --corresponded" in err) == (0, True, True)


def test_detected_closure_is_printed_unless_specified(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(SQUARE)
    read_specimens([tmp_path], closed=None)
    assert "closed curve" in capsys.readouterr().err
    assert not read_specimens([tmp_path], closed=False)[0]["a"].closed
    assert capsys.readouterr().err == ""


def test_input_of_landmarks_alone_has_no_shapes(tmp_path):
    (tmp_path / "a.csv").write_text("shape,landmark,x,y\na,tip,1,\n")
    shapes, landmarks = read_specimens([tmp_path / "a.csv"], closed=True)
    assert (shapes, landmarks["a"].missing.tolist()) == ({}, [True])


def test_column_argument_allows_colons_in_path_and_column(tmp_path):
    (path := tmp_path / "a:b.csv").touch()
    assert parse_column_argument(str(path)) == (path, None)
    assert parse_column_argument(f"{path}:c:d") == (path, "c:d")


def test_nan_among_corresponding_points_is_a_missing_landmark(tmp_path):
    (tmp_path / "a.csv").write_text(SQUARE)
    (tmp_path / "b.csv").write_text(SQUARE.replace("1,1", "NA,NA"))
    shapes, landmarks = read_specimens([tmp_path], closed=None, corresponded=True)
    assert (shapes, landmarks["b"].missing.tolist()) == ({}, [False, False, True, False])


def test_check_rejects_landmarks_in_another_frame_and_groups_missing_names(run, leaf, tmp_path):
    curves = {f"leaf{index}": shape.points for index, shape in enumerate(leaf.sample(8, rng=0))}
    sm.write_shapes(tmp_path / "curves", curves)
    landmarks = {key: {"tip": points[0], "right": points[16]} for key, points in curves.items()}
    landmarks["leaf2"]["rihgt"] = landmarks["leaf2"].pop("right")
    sm.write_landmarks(tmp_path / "misspelt.csv", landmarks)
    out = run("check", tmp_path / "curves", "--landmarks", tmp_path / "misspelt.csv").out
    assert "8: leaf0 and 6 more (rihgt), leaf2 (right)" in out

    sm.write_landmarks(tmp_path / "shifted.csv", {key: {"tip": points[0] + 500} for key, points in curves.items()})
    status, out, err = run("check", tmp_path / "curves", "--landmarks", tmp_path / "shifted.csv")
    assert (status, "Problems   1" in out, "not in the coordinate frame" in err) == (2, True, True)


def test_check_lists_repairs_and_counts_each_defect_as_a_problem(run, leaf, tmp_path, rng):
    curves = {f"leaf{index}": shape.points + 100 for index, shape in enumerate(leaf.sample(8, rng=0))}
    landmarks = {key: points[::13].copy() for key, points in curves.items()}
    landmarks["leaf1"][2] = 0
    sm.write_landmarks(tmp_path / "landmarks.csv", landmarks)
    status, out, err = run("check", tmp_path / "landmarks.csv")
    assert (status, "Missing    1: leaf1 (3)" in out, "Repaired   1: leaf1" in out) == (0, True, True)
    assert "leaf1: read landmark 3 at (0, 0) as missing" in err

    curves |= {"leaf2": rng.permutation(curves["leaf2"]), "leaf5": 900 * curves["leaf5"], "leaf7": curves["leaf6"]}
    sm.write_shapes(tmp_path / "curves", {key: sm.Shape.curve(points, True) for key, points in curves.items()})
    status, out, err = run("check", tmp_path / "curves", "--closed")
    assert (status, "Problems   3" in out) == (2, True)
    for message in ("leaf2: its points are not in order", "leaf5: it is ", "leaf7: it is a duplicate of leaf6"):
        assert message in err
