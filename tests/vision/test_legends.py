"""Tables of classes as a GIS exports them, or as people type them."""

import pytest

from cliquecut.vision.files._colour_tables import read_classes

NAMES = ["open water", "town"]


@pytest.mark.parametrize(
    ("text", "names", "has_colours"),
    [
        ("11 open water\n21 town\n", NAMES, False),
        ("11: open water\n21: town\n", NAMES, False),
        ("OID,Value,Count,Class_Name\n0,11,5000,open water\n1,21,700,town\n", NAMES, False),
        (
            "OID,Value,Count,Red,Green,Blue,Use\n0,11,500,0,0,9,open water\n1,21,70,9,0,0,town\n",
            NAMES,
            True,
        ),
        ("# Exported: 2020-02-05\n# Source: survey\ncode,name\n11,open water\n21,town\n", NAMES, False),
        ("Legend,\n,\ncode,name\n11,open water\n21,town\n", NAMES, False),
        ("code,name\n11,2 to 5 m or 8\n21,town\n", ["2 to 5 m or 8", "town"], False),
        ("11 0 0 9\n21 9 0 0\n", ["11", "21"], True),
        ("11 0 0 9 255 11\n21 9 0 0 255 21\n", ["11", "21"], True),
        ("code,name,r,g,b\n11,open water,9,9,9\n21,town,9,9,9\n", NAMES, False),
    ],
)
def test_a_legend_gives_its_codes(tmp_path, text, names, has_colours):
    (tmp_path / "legend.txt").write_text(text)
    classes = read_classes(tmp_path / "legend.txt")
    assert (classes.codes, classes.names) == ([11, 21], names)
    assert classes.colours == ({0: -1, 0x000009: 11, 0x090000: 21} if has_colours else {})


def test_names_that_differ_only_in_their_numbers_have_no_codes(tmp_path):
    (tmp_path / "signs.txt").write_text("30 mph\n50 mph\n")
    assert read_classes(tmp_path / "signs.txt").codes == [0, 1]
