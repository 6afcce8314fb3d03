import csv
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidlab
from footage import fade, numbers, write
from vidlab import hub, labelled_clips
from vidlab.data import is_built_in
from vidlab.data.lists import COLUMNS
from vidlab.data.spreadsheet import rows, seconds
from vidlab.errors import DataError, Unavailable


def files(root, *names):
    """Distinct stand-ins for videos: opening a set does not read them."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root


def listed(data):
    return sorted((each.path.name, each.label, each.split) for each in data)


@pytest.mark.parametrize(
    "pattern", ["{split}/{label}/{n}.mp4", "{label}/{split}/{n}.mp4", "unpacked/{split}/{label}/{n}.mp4"]
)
def test_folders_with_splits(tmp_path, pattern):
    rows = [
        ("Train", "high_jump", 1),
        ("Train", "run", 2),
        ("validation", "high_jump", 3),
        ("validation", "run", 4),
    ]
    files(tmp_path, *(pattern.format(split=split, label=label, n=n) for split, label, n in rows), ".DS_Store")
    data = labelled_clips(tmp_path)
    assert [each[1:] for each in listed(data)] == [
        *[("high_jump", "train"), ("run", "train"), ("high_jump", "val"), ("run", "val")]
    ]
    assert [each.path.name for each in data.held_out()] == ["3.mp4", "4.mp4"]
    assert data.subset(["HighJump"]).classes == ["high_jump"]


def test_a_class_may_be_called_train(tmp_path):
    assert labelled_clips(files(tmp_path, "train/a.mp4", "car/b.mp4")).classes == ["car", "train"]


def test_videos_outside_any_class_are_an_error(tmp_path):
    with pytest.raises(DataError, match=r"stray\.mp4"):
        labelled_clips(files(tmp_path, "a/1.mp4", "b/2.mp4", "stray.mp4"))


CLEAN = "path,label,start,end\nclips/a.mp4,run,0.5,2\nclips/b.mp4,sit,,\nclips/c.mp4,run,61.5,70\n"
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".5", ",5"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "another machine's paths": CLEAN.replace("clips/", "D:\\Data\\clips\\"),
    "letter case": CLEAN.replace("path,label", "Path,LABEL").replace("clips/c.mp4,run", "Clips/C.MP4,Run"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "title and total": "My clips, March,,\n\n" + CLEAN + "3 clips,,,\n",
    "spaces and quotes": CLEAN.replace(",sit", ', "sit"').replace(",run", " , run "),
    "clock times": CLEAN.replace("61.5", "00:01:01.5"),
    "a repeated row": CLEAN + "clips/b.mp4,sit,,\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_csv_as_people_save_it(tmp_path, form):
    files(tmp_path, "clips/a.mp4", "clips/b.mp4", "clips/c.mp4")
    (tmp_path / "labels.csv").write_bytes(SAVED[form].encode())
    for source in (tmp_path / "labels.csv", tmp_path):
        assert [(each.path, each.label, each.start, each.end) for each in labelled_clips(source)] == [
            (tmp_path / "clips/a.mp4", "run", 0.5, 2),
            (tmp_path / "clips/b.mp4", "sit", None, None),
            (tmp_path / "clips/c.mp4", "run", 61.5, 70),
        ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,kind\nfirst,run\n", "no header"),
        ("path,label\na.mp4,\n", "line 2: the label is empty"),
        ("path,label\na.mp4,run\na.mp4,sit\n", "line 3: .*already labelled"),
        ("path,label\na.mp4,up, then down\n", "line 2: more cells"),
        ("path;label;start\na.mp4;run;1,234\n", "decimal or thousands"),
        ("path,label,start,end\na.mp4,run,5,2\n", "not after its start"),
        ("path,label,start\na.mp4,run,soon\n", "not a time"),
        ("path,label,split\na.mp4,run,train\nb.mp4,run,vall\n", "'vall' is not train"),
        ("path,label,label\na.mp4,run,sit\n", "two columns"),
        ("path,label\nelsewhere.mp4,run\n", "none of its files exist"),
        ("path,label\na.mp4,café\n", "not UTF-8"),
    ],
)
def test_an_ambiguous_csv_names_its_cause(tmp_path, text, cause):
    (files(tmp_path, "a.mp4") / "labels.csv").write_bytes(text.encode("cp1252"))
    with pytest.raises(DataError, match=f"labels.csv.*{cause}"):
        labelled_clips(tmp_path / "labels.csv")


@given(st.lists(st.text('ab,;"|\té', min_size=1).map("x{}x".format), min_size=1), st.sampled_from(",;\t"))
def test_any_label_survives_a_csv(tmp_path_factory, labels, separator):
    with (file := tmp_path_factory.mktemp("csv") / "a.csv").open("w", newline="", encoding="utf-8") as handle:
        csv.writer(handle, delimiter=separator).writerows([("path", "label"), *(("a.mp4", each) for each in labels)])
    assert [row["label"] for _, row in rows(file, COLUMNS)] == labels


@given(st.integers(0, 9), st.integers(0, 59), st.integers(0, 5999))
def test_clock_times(hours, minutes, hundredths):
    written = f"{hours}:{minutes:02}:{hundredths / 100:05.2f}"
    assert seconds(written, "") == pytest.approx(3600 * hours + 60 * minutes + hundredths / 100)


def test_kinetics_layout_counts_videos_lost_to_link_rot(tmp_path):
    files(tmp_path, "videos/-abcdefghij_000417_000427.mp4")
    header = "label,youtube_id,time_start,time_end,split,is_cc\n"
    (tmp_path / "val.csv").write_text(header + "archery,-abcdefghij,417,427,val,0\nbowling,gonegonegon,0,10,val,0\n")
    (tmp_path / "train.csv").write_text(header + "archery,notdownload,0,10,train,0\n")
    data = labelled_clips(tmp_path)
    assert [(each.label, each.group, each.path.exists()) for each in data] == [
        *[("archery", "-abcdefghij", True), ("bowling", "gonegonegon", False)]
    ]
    assert data.origin == "Kinetics-400"


def test_ucf101_layout(tmp_path):
    clips = [
        "HighJump/v_HighJump_g08_c01.avi",
        "HighJump/v_HighJump_g08_c02.avi",
        "Biking/v_Biking_g01_c01.avi",
    ]
    files(tmp_path, *(f"UCF-101/{clip}" for clip in clips), "lists/classInd.txt")
    (tmp_path / "lists/trainlist02.txt").write_text(f"{clips[0]} 40\r\n{clips[1]} 40\r\n")
    (tmp_path / "lists/testlist02.txt").write_text(f"{clips[2]}\r\n")
    assert [(each.label, each.split, each.group) for each in labelled_clips(tmp_path, fold=2)] == [
        *[("Biking", "test", "Biking_g01")],
        *[("HighJump", "train", "HighJump_g08")] * 2,
    ]


def test_hmdb51_layout(tmp_path):
    clips = [f"Film_{n}_brush_hair_u_nm_np1_ba_goo_0.avi" for n in range(3)]
    files(tmp_path, *(f"videos/brush_hair/{clip}" for clip in clips), "splits/readme")
    (tmp_path / "splits/brush_hair_test_split1.txt").write_text("".join(f"{c} {n} \n" for n, c in enumerate(clips)))
    data = labelled_clips(tmp_path / "splits", videos=tmp_path / "videos")
    assert [(each.label, each.split, each.group) for each in data] == [
        *[("brush_hair", "train", "Film_1"), ("brush_hair", "test", "Film_2")]
    ]


def test_something_something_layout(tmp_path):
    files(tmp_path, "videos/1.webm", "videos/2.webm", "labels/labels.json")
    for name, number in (("train", "1"), ("validation", "2")):
        (tmp_path / f"labels/{name}.json").write_text(json.dumps([{"id": number, "template": "Opening [something]"}]))
    expected = [("1.webm", "Opening something", "train"), ("2.webm", "Opening something", "val")]
    assert listed(labelled_clips(tmp_path)) == expected


def test_diving48_layout(tmp_path):
    files(tmp_path, "rgb/abc_00001.mp4")
    (tmp_path / "Diving48_vocab.json").write_text('[["Back", "15som"], ["Forward", "Dive"]]')
    (tmp_path / "Diving48_V2_test.json").write_text('[{"vid_name": "abc_00001", "label": 1}]')
    assert listed(labelled_clips(tmp_path)) == [("abc_00001.mp4", "Forward Dive", "test")]
    (tmp_path / "Diving48_V2_test.json").write_text('[{"name": 1}]')
    with pytest.raises(DataError, match=r"Diving48_V2_test\.json: not in"):
        labelled_clips(tmp_path)


def test_the_report(tmp_path):
    (
        write(tmp_path / "train/a/1.mp4", 30),
        write(tmp_path / "train/b/2.mkv", 60),
        fade(tmp_path / "val/b/5.ts", 0, 9),
    )
    files(tmp_path, "val/a/broken.mp4")
    shutil.copy(tmp_path / "train/a/1.mp4", tmp_path / "val/a/copy.mp4")
    report = labelled_clips(tmp_path).report
    table = report.to_pandas().set_index("class")
    assert table[["train", "val"]].to_numpy().tolist() == [[1, 2], [1, 1]]
    assert table["longest_s"].tolist() == pytest.approx([1, 2], abs=0.01)
    assert [[path.name for path in same] for same in report.duplicates] == [["1.mp4", "copy.mp4"]]
    assert len(report.unreadable) == 1
    assert "broken.mp4: not a video" in repr(report)
    assert [each.path.name for each in labelled_clips(tmp_path).partition()[0]] == ["2.mkv"]


@pytest.mark.parametrize("pattern", ["{label}/{label}_{group}_{n}.mp4", "{label}/day{group}/{n}.mp4"])
@pytest.mark.parametrize("seed", range(3))
def test_a_split_keeps_recordings_together(tmp_path, pattern, seed):
    files(
        tmp_path,
        *(pattern.format(label=c, group=g, n=n) for c in ("Run", "Sit") for g in range(5) for n in "123"),
    )
    train, test = labelled_clips(tmp_path).partition(seed)
    assert (len({*train.groups, *test.groups}), len(train) + len(test)) == (5, 30)
    assert not set(train.groups) & set(test.groups)
    assert train.classes == test.classes == ["Run", "Sit"]


def test_a_class_from_one_recording_cannot_be_split(tmp_path):
    with pytest.raises(DataError, match="'b' comes from one recording"):
        labelled_clips(files(tmp_path, "a/1.mp4", "a/2.mp4", "b/day/1.mp4", "b/day/2.mp4")).partition()


def test_a_sample_is_even_and_seeded(tmp_path):
    data = labelled_clips(files(tmp_path, *(f"a/{n}.mp4" for n in range(20)), "b/1.mp4", "b/2.mp4"))
    assert [each.label for each in data.sample(4)] == ["a", "a", "b", "b"]
    assert list(data.sample(4)) == list(data.sample(4)) != list(data.sample(4, seed=1))


def test_reversing_a_built_in_clip_gives_the_opposite_one():
    data = labelled_clips("builtin")
    assert (len(data), len(data.classes), len(set(data.groups))) == (24, 6, 4)
    videos = {each.path.stem: vidlab.Video(each.path) for each in data if each.group == "cat"}
    for there, back in (("left", "right"), ("up", "down"), ("in", "out")):
        forwards, opposite = (videos[f"cat_{move}"].frames_at(videos["cat_in"].times) for move in (there, back))
        assert (forwards[::-1].pixels.float() - opposite.pixels).abs().mean() < 3
        assert (forwards.pixels.float() - opposite.pixels).abs().mean() > 15
    assert is_built_in(forwards.source)


def test_the_default_data(tmp_path, monkeypatch, capsys):
    def refuse(repo, *_, **__):
        raise Unavailable(f"{repo}: refused")

    monkeypatch.setattr(hub, "download", refuse)
    assert labelled_clips().name == "built-in clips"
    assert capsys.readouterr().err == "nateraw/kinetics-mini: refused; using the built-in clips.\n"
    files(tmp_path, "train/archery/abcdefghijk_000000_000010.mp4", "val/archery/bbcdefghijk_000000_000010.mp4")
    monkeypatch.setattr(hub, "download", lambda *_, **__: tmp_path)
    assert (labelled_clips().held_out().name, labelled_clips().origin) == (
        "kinetics-mini val",
        "Kinetics-400",
    )
    monkeypatch.setenv("VIDLAB_DATA", str(tmp_path / "typo"))
    with pytest.raises(DataError, match="typo: no such folder"):
        labelled_clips()


def test_clips_index_like_lists(tmp_path):
    clip = vidlab.Video(write(tmp_path / "a.mp4", 4)).frames_at([0, 0.04, 0.07])
    assert (numbers(clip[::-1]), numbers(clip[[1, 1]]), numbers(clip[-1])) == ([2, 1, 0], [1, 1], [2])
