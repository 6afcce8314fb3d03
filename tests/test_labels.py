import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidlab import labels
from vidlab.errors import DataError, LabelMismatch


@given(st.lists(st.text("abcdefgh", min_size=2, max_size=6), min_size=1, max_size=4))
def test_spellings_share_a_key_and_a_phrase(words):
    plain = " ".join(words)
    for spelling in (plain.upper(), "_".join(words), "".join(map(str.title, words)), f"[{plain}]"):
        assert (labels.key(spelling), labels.phrase(spelling)) == (labels.key(plain), plain)


def test_different_names_stay_different():
    assert len({labels.key(name) for name in ("C", "C++", "+1", "-1", "1", "跑", "走")}) == 7
    assert len(set(map(labels.key, labels.kinetics400()))) == 400


def test_kinetics_order():
    anchors = ["archery", "bowling", "EatingSpaghetti", "flying_kite", "High Jump", "marching"]
    assert labels.positions(anchors, labels.kinetics400()) == [5, 31, 116, 130, 151, 192]


def test_an_unknown_name_is_an_error():
    with pytest.raises(LabelMismatch, match="'knitting a car'"):
        labels.positions(["archery", "knitting a car"], labels.kinetics400())


def test_lists_strings_and_files(tmp_path):
    (file := tmp_path / "labels.txt").write_bytes('\ufeffHigh Jump\r\n\r\n"up, then down"\r\nhigh_jump\r\n'.encode())
    assert labels.read_labels(file) == labels.read_labels(str(file)) == ("High Jump", "up, then down")
    assert labels.read_labels(" a , b,") == labels.read_labels(["a", "b"]) == ("a", "b")
    for bad, cause in (("missing.txt", "No such file"), (" , ", "0 labels"), ([], "0 labels")):
        with pytest.raises(DataError, match=cause):
            labels.read_labels(bad)
