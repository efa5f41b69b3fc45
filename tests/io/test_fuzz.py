"""Any mutation of a valid file is either read or rejected with an `InputError` that names the file."""

import json
import os
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from shapemodel.errors import InputError
from shapemodel.io.formats import table
from shapemodel.io.reading import read_landmarks, read_shapes
from shapemodel.io.tabular.fast_path import read_plain_curve
from shapemodel.io.tabular.metadata import read_groups, read_specimen_table

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("SHAPEMODEL_FUZZ_ROUNDS", "50")),
    suppress_health_check=list(HealthCheck),
)
ROWS = "1.5 2 3\n4 -5 6\n7 8 9.25\n"
CONTROL_POINTS = [{"label": label, "position": [1, 2, index]} for index, label in enumerate("abc")]
MORPHOJ_HEADER = "Id\tCentroid Size\t" + "\t".join(f"ProcCoord{number}" for number in range(1, 13))
MORPHOJ_ROWS = "".join(f"s{k}\t{k}\t-1\t-1\t1\t-1\t{k}\t0\t-{k}\t0\t1\t1\t-1\t1\n" for k in (2, 3, 4))
SAMPLES = {
    "curve.csv": "x,y\n0,0\n1.5,0\n1,1\n0,-1\n",
    "parts.csv": "Title\n,X,Y,part\n1,0,0,1\n2,1.5,0,1\n3,1,1,2\n4,0,-1,2\nTotal,2.5,0\n",
    "long.csv": "shape;landmark;x;y;unit_scale\na;p;1,5;2;1\na;q;3;4;1\nb;p;5;6\nb;q;7;0\n",
    "wide.tsv": "id\tx1\ty1\tx2\ty2\na\t1\t2\t3\t4\nb\t5\t6\t7\t8\n",
    "headerless.txt": "a 1 1 2\na 2 3 4\nb 1 5 6\nb 2 7 8\n",
    "slices.csv": " ,X,Y,Slice\n1,0,0,1\n2,1,5,1\n3,2,3,2\n4,4,4,2\n",
    "slicer.csv": "label,r,a,s,defined\nF-1,1,2,3,1\nF-2,4,5,6,1\n",
    "morphoj.txt": f"{MORPHOJ_HEADER}\n{MORPHOJ_ROWS}",
    "groups.csv": "shape,group,mass\na,x,1.5\nb,y,2\nc,x,3\n",
    "a.tps": f"LM3=3\n{ROWS}OUTLINES=2\nPOINTS=3\n{ROWS}POINTS=3\n{ROWS}IMAGE=a.jpg\nID=a\nSCALE=0.5\n" * 2,
    "a.nts": '" title\n1 2L 4 1 -999 dim=2\na b\n1.5-2.5 3 4\n-999 -999 7 8\n',
    "ibug.pts": "version: 1\nn_points: 2\n{\n1 2\n3 4\n}\n",
    "idav.pts": "Version 1.0\n2\nS0 1 2 3\nS1 4 5 6\n",
    "morphologika.txt": f"[individuals]\n1\n[landmarks]\n3\n[dimensions]\n3\n[names]\na\n[rawpoints]\n'#1\n{ROWS}",
    "stereomorph.txt": (
        "<shapes>\n<landmarks.pixel >\np\t10\t20\nq\t30\t40\n</landmarks.pixel>\n<landmarks.scaled >\np\t1\t-2\n"
        "q\t3\t-4\n</landmarks.scaled>\n<curves.scaled >\n<rim >\n1\t2\n3\t5\n</rim>\n</curves.scaled>\n</shapes>\n"
    ),
    "a.landmarkAscii": f"# AmiraMesh 3D ASCII 2.0\ndefine Markers 3\nMarkers {{ float[3] Coordinates }} @1\n@1\n{ROWS}",
    "a.pp": '<PickedPoints>\n<point x="1" y="2" z="3" name="p"/>\n<point x="4" y="5" z="6"/>\n</PickedPoints>\n',
    "a.fcsv": "# CoordinateSystem = 0\n# columns = id,x,y,z,label\nn0,1,2,3,a\nn1,4,5,6,b\n",
    "a.mrk.json": json.dumps(
        {"markups": [{"type": kind, "controlPoints": CONTROL_POINTS} for kind in ("Fiducial", "Curve")]}
    ),
    "a.json": '[{"id": "a", "coordinates": [1, 2], "uncertainty": {"stddevs": [1, 2], "pcvectors": [[1, 0], [0, 1]]}}]',
    "a.particles": ROWS,
    "a.obj": "v 0 0 0\nv 4 0 0\nv 1 1 0\nv 0 4 0\nf 1/1 2/1 3/1\nf -1 -2 -3 -4\n",
    "a.off": f"OFF\n3 1 0\n{ROWS}3 0 1 2\n",
    "a.ply": (
        "ply\nformat ascii 1.0\ncomment label 1 a\nelement vertex 3\nproperty float x\nproperty float y\n"
        "property float z\nelement face 1\nproperty list uchar int vertex_indices\nproperty int label\n"
        f"end_header\n{ROWS}3 0 1 2 1\n"
    ),
}
INSERTIONS = [
    *"\n\r\t ,;\"'#=-.0129xyz{}[]<>@\0²٣\x0c\x85",
    "nan",
    "inf",
    "1e999",
    "1e200",
    "9" * 30,
    "null",
    "LM=",
    "mean",
]
SHAPE_READERS = [read_shapes, read_landmarks, lambda path: read_shapes(path, closed=True)]


@st.composite
def mutate_text(draw, text):
    """Replace up to three runs of characters, words or lines with other tokens or with arbitrary bytes."""
    tokens = [
        token.encode() for token in re.findall(draw(st.sampled_from([r"(?s).", r"(?s)[\w.]+|.", r".*\n?"])), text)
    ]
    insertions = st.sampled_from(INSERTIONS).map(str.encode) | st.sampled_from(tuple(tokens)) | st.binary(max_size=3)
    edits = st.tuples(st.sampled_from(range(len(tokens) + 1)), st.sampled_from([1, 0, 2, len(tokens)]), insertions)
    for start, length, insertion in draw(st.lists(edits, min_size=1, max_size=3)):
        tokens[start : start + length] = [insertion]
    return b"".join(tokens)


@pytest.mark.filterwarnings("error", "ignore::shapemodel.errors.ShapeWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_file_is_read_or_rejected_by_name(name, create_file):
    readers = [read_groups, read_specimen_table] if name == "groups.csv" else SHAPE_READERS
    assert (read_landmarks if name == "a.nts" else readers[0])(create_file(name, SAMPLES[name]))

    @SEEDED
    @given(mutate_text(SAMPLES[name]), st.sampled_from(readers))
    def check_mutation(content, read):
        try:
            assert read(create_file(name, content))
        except InputError as error:
            assert name in str(error)

    check_mutation()


@pytest.mark.parametrize(
    "text", ["X;Y\n1,5;2,25\n3,5;4,5\n5,5;6,5\n", "1.5 2\n3 4\n5 6\n", "x,y,z\n1,2,3\n4,5,6\n7,8,9\n"]
)
def test_fast_path_agrees_with_the_general_table_reader(text, create_file, monkeypatch):
    monkeypatch.setattr(table, "read_plain_curve", lambda path: None)
    compared_contents = set()

    @settings(SEEDED, max_examples=3 * SEEDED.max_examples)
    @given(mutate_text(text))
    @example(text.encode())
    def check_mutation(content):
        path = create_file("a.csv", content)
        if (points := read_plain_curve(path)) is not None and np.isfinite(points).all():
            assert np.array_equal(table.read_records(path)[0].shape, [points])
            compared_contents.add(content)

    check_mutation()
    assert len(compared_contents) > 1
