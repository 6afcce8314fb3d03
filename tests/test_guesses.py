"""Whatever is passed over, merged or assumed is reported. Where two readings are possible, reading stops."""

import os
import shutil

import pandas as pd
import pytest
from PIL import Image

import vidlab
from footage import Brightness, fades, frame, numbers, write
from test_data import files, listed
from vidlab import labelled_clips, labels
from vidlab.cli import main
from vidlab.errors import DataError, VideoError
from vidlab.metrics import boundary_f1, temporal_map


@pytest.fixture
def said(capsys):
    vidlab.progress.say_once.cache_clear()
    return lambda: capsys.readouterr().err


def stretches(data):
    return [(each.start, each.end) for each in data]


def test_a_cameras_folder_is_read_by_content(tmp_path, said, monkeypatch):
    kinds = {"h264": ["a.264", "b.dav", "c"], "hevc": ["d.h265", "e.hevc"], "ts": ["f.m2t", "g.rec"]}
    kinds |= {"mp4": ["h.insv", "i.3g2", "j.lrv"], "mpg": ["k.mod"]}
    for suffix, names in kinds.items():
        source = write(
            tmp_path / f"a.{suffix}", 9, codec={"hevc": "libx265", "mpg": "mpeg2video"}.get(suffix, "libx264")
        )
        for name in names:
            shutil.copy(source, files(tmp_path, "card/notes.txt", "card/locked/x.mp4") / "card" / name)
    with (tmp_path / "card/l.bin").open("wb") as film:
        for number in range(9):
            Image.fromarray(frame(number)).save(film, "JPEG")
    Image.fromarray(frame(0)).save(tmp_path / "card/photo.jpg")
    scandir = os.scandir

    def refusing(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    results = vidlab.classify(tmp_path / "card", Brightness())
    assert (len(results), results.failed) == (12, [])
    assert all(numbers(vidlab.Video(each.video).frames_at([0])) == [0] for each in results)
    assert said() == (
        "card: passed over 2 files that are not videos ('notes.txt', 'photo.jpg'); "
        "passed over 1 folders that cannot be read ('locked').\n"
    )


@pytest.mark.parametrize("splits", [("train_set", "test_set"), ("train", "holdout"), ("Training Data", "TestVideos")])
def test_splits_under_other_names(tmp_path, splits):
    data = labelled_clips(files(tmp_path, *(f"{split}/{label}/{split}.mp4" for split in splits for label in "ab")))
    assert (data.classes, sorted(data.splits)) == (["a", "b"], ["test", "train"])


@pytest.mark.parametrize("tops", [("train", "other"), ("train_2024", "test_2025"), ("fold1", "fold2")])
def test_a_folder_that_could_be_a_class_or_a_split(tmp_path, tops):
    with pytest.raises(DataError, match="could be a class or a split"):
        labelled_clips(files(tmp_path, *(f"{top}/{label}/1.mp4" for top in tops for label in "ab")))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/train/1.mp4", "a/val/2.mp4", "a/stray.mp4", "b/train/3.mp4"], "not in train, val or test.*stray.mp4"),
        (["train/a/1.mp4", "val/a/2.mp4", "extra/a/3.mp4"], "not in train, val or test.*3.mp4"),
        (["train/a/1.mp4", "test/2.mp4"], "left out 1 test clips"),
        (["monday/a/1.mp4", "tuesday/a/2.mp4"], "took 'monday', 'tuesday' for classes"),
        (["High Jump/1.mp4", "high_jump/2.mp4"], "high_jump = High Jump"),
    ],
)
def test_what_is_assumed_of_folders_is_said(tmp_path, said, names, message):
    labelled_clips(files(tmp_path, *names))
    assert pd.Series([said()]).str.contains(message).all()


def test_saving_results_beside_the_labels_changes_nothing(tmp_path):
    write(tmp_path / "day1/1.mp4", 3), write(tmp_path / "day2/2.mp4", 4)
    (tmp_path / "labels.csv").write_text("path,label\nday1/1.mp4,brighter\nday2/2.mp4,darker\n")
    vidlab.evaluate(tmp_path, Brightness()).to_csv(tmp_path / "results.csv")
    vidlab.classify(tmp_path, Brightness()).to_csv(tmp_path / "predictions.csv")
    assert labelled_clips(tmp_path).classes == ["brighter", "darker"]
    (tmp_path / "labels.csv").rename(tmp_path / "marks.csv")
    with pytest.raises(DataError, match=r"its folders and marks\.csv give different labels"):
        labelled_clips(tmp_path)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Start (sec),End (sec)", "1.5,4"),
        ("start,duration", "1.5,2.5"),
        ("Start time [s],Duration (ms)", "1.5,2500"),
        ("start_ms,end_ms", "1500,4000"),
        ("From,To", "0:01.5,0:04"),
        ("Start time in seconds,Stop", "1.5,4"),
    ],
)
def test_times_under_other_titles(tmp_path, said, header, cells):
    (files(tmp_path, "a.mp4") / "a.csv").write_text(f"path,label,{header},Notes\na.mp4,run,{cells},fine\n")
    assert stretches(labelled_clips(tmp_path / "a.csv")) == stretches(labelled_clips(tmp_path / "a.csv")) == [(1.5, 4)]
    assert said() == "a.csv: did not use the columns 'Notes'.\n"


def test_times_that_cannot_be_read_are_not_ignored(tmp_path):
    (files(tmp_path, "a.mp4") / "a.csv").write_text("path,label,start_frame,end_frame\na.mp4,run,30,90\n")
    with pytest.raises(DataError, match="cannot tell what 'start_frame' holds"):
        labelled_clips(tmp_path / "a.csv")


@pytest.mark.parametrize("other", ["walk/2.mp4", r"C:\x\walk\2.mp4"])
def test_a_missing_file_is_not_swapped_for_its_namesake(tmp_path, other):
    (files(tmp_path, "1.mp4", "walk/2.mp4") / "a.csv").write_text(f"path,label\nC:\\x\\sit\\1.mp4,sit\n{other},walk\n")
    assert [each.path.exists() for each in labelled_clips(tmp_path / "a.csv")] == [False, True]


def test_marks_between_digits_and_primes_tell_classes_apart(tmp_path):
    names = ["1_1", "11", "R", "R'", "1,5", "15", "1.5", "1 5"]
    assert labelled_clips(files(tmp_path, *(f"{name}/a.mp4" for name in names))).classes == sorted(names)


def test_folders_of_frames(tmp_path, said):
    for label, order in (("brighter", 1), ("darker", -1)):
        (tmp_path / label / "clip").mkdir(parents=True)
        for number, level in enumerate(range(20, 240, 20)[::order], start=1):
            for stem in ("img", "flow_x"):
                Image.new("RGB", (32, 24), (level,) * 3).save(tmp_path / label / f"clip/{stem}_{number}.jpg")
    assert vidlab.evaluate(tmp_path, Brightness()).top1.value == 1
    assert "at 30 a second" in said()
    assert labelled_clips(tmp_path, fps=11).report.clips["seconds"].tolist() == [1, 1]
    assert vidlab.features(tmp_path, Brightness()).vectors.shape == (2, 4)
    (tmp_path / "list.txt").write_text("brighter/clip 11 0\ndarker/clip 11 1\n")
    assert labelled_clips(tmp_path / "list.txt", names="Up,Down").classes == ["Down", "Up"]
    Image.new("RGB", (9, 9)).save(tmp_path / "darker/clip/img_2.jpg")
    with pytest.raises(VideoError, match=r"img_2\.jpg: is not the size"):
        list(vidlab.Video(tmp_path / "darker/clip").stream())


@pytest.mark.parametrize("separator", [" ", ",", "\t", ";"])
@pytest.mark.parametrize("label", ["3", "high jump"])
def test_lists_with_no_header(tmp_path, separator, label):
    files(tmp_path, "v0.mp4", "my clips/v 1.mp4", "v2.mp4")
    (tmp_path / "train.txt").write_text(f"v0.mp4{separator}{label}\r\n\r\nmy clips/v 1.mp4{separator}0\r\n")
    (tmp_path / "val.csv").write_text(f"v2.mp4{separator}0\n")
    assert listed(labelled_clips(tmp_path / "train.txt")) == [("v 1.mp4", "0", ""), ("v0.mp4", label, "")]
    assert listed(labelled_clips(tmp_path)) == [
        ("v 1.mp4", "0", "train"),
        ("v0.mp4", label, "train"),
        ("v2.mp4", "0", "val"),
    ]


def test_a_list_with_several_labels_a_line_is_refused(tmp_path):
    (files(tmp_path, "a.mp4") / "a.txt").write_text("a.mp4 1 3 5\n")
    with pytest.raises(DataError, match="line 1: more than a path and one label"):
        labelled_clips(tmp_path / "a.txt")


@pytest.mark.parametrize(
    "text",
    [
        "id,name\n0,archery\n1,high jump\n",
        "0;archery\n1;high jump\n",
        "Label\tId\narchery\t7\nhigh jump\t9\n",
        "name\narchery\nhigh jump",
    ],
)
def test_a_table_of_labels_gives_its_names(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert labels.read_labels(tmp_path / "a.csv") == ("archery", "high jump")


def test_labels_that_may_be_a_path_or_numbered(tmp_path):
    with pytest.raises(DataError, match="configs/labels: No such file"):
        labels.read_labels("configs/labels")
    assert labels.read_labels("on/off,") == ("on/off",)
    (tmp_path / "a.txt").write_text("1 Archery\n2 Bowling\n")
    with pytest.raises(DataError, match="its lines are numbered"):
        labels.read_labels(tmp_path / "a.txt")


def test_kinetics_by_bare_id_and_of_a_later_edition(tmp_path):
    write(tmp_path / "wholewhole1.mp4", times=range(40)), write(tmp_path / "trimmedtrim.mp4", times=range(10))
    rows = "label,youtube_id,time_start,time_end,split\narchery,wholewhole1,20,30,val\n{},trimmedtrim,417,427,val\n"
    (tmp_path / "val.csv").write_text(rows.format("bowling"))
    assert (stretches(data := labelled_clips(tmp_path)), data.origin) == ([(20, 30), (None, None)], "Kinetics-400")
    (tmp_path / "val.csv").write_text(rows.format("acting in play"))
    assert labelled_clips(tmp_path).origin == "Kinetics"


def test_metrics_in_which_no_video_matches():
    with pytest.raises(DataError, match="no video id matches"):
        temporal_map([vidlab.Span(0, 1, "a", video="one")], [vidlab.Span(0, 1, "a", video="other.mp4")])
    with pytest.raises(DataError, match="no video id matches"):
        boundary_f1({"one": {"video_duration": 9, "substages_timestamps": [[3]]}}, {"one.mp4": [3]})


def test_the_hubs_gebd_rows():
    row = {"video_id": "a", "duration_seconds": 10, "source_fps": 30, "boundary_source_frame_indices": [[90]]}
    assert boundary_f1([row], {"a": [3.4, 8]}) == pytest.approx(2 / 3)
    with pytest.raises(DataError, match=r"needs .*duration_seconds.*its columns are 'video_id', 'seconds'"):
        boundary_f1([{"video_id": "a", "seconds": 10}], {"a": [3]})


def test_names_that_are_not_utf_8_and_pipes_end_no_command(tmp_path, checkpoint, capsys):
    data, odd = fades(tmp_path / os.fsdecode(b"donn\xe9es"), 3), os.fsdecode(b"caf\xe9")
    (data / "darker/0.mp4").rename(data / f"darker/{odd}.mp4")
    (data / "darker").rename(data / odd)
    os.mkfifo(data / "brighter/pipe.mp4")
    model = ["--model", checkpoint("clip")]
    for words in (
        ["classify", data, *model],
        ["classify", data, *model, "--output", tmp_path / "a.parquet"],
        ["evaluate", data, *model, "--csv", tmp_path / "a.csv"],
        ["search", "a", data, *model],
        ["data", data],
        ["fit", data, *model, "--output", tmp_path / "fitted"],
        ["fewshot", data, *model, "--ways", "2", "--shots", "1", "--episodes", "2"],
        ["extract", data, *model, "--output", tmp_path / "shards"],
    ):
        assert main(list(map(str, words))) == 0
        assert "pipe.mp4: is a pipe" in "".join(capsys.readouterr())
    assert (
        pd.read_parquet(tmp_path / "a.parquet")["label"].count() == pd.read_csv(tmp_path / "a.csv")["rank"].count() == 6
    )


def test_a_sample_and_a_sheet_say_how_much_they_show(tmp_path):
    for number in range(17):
        write(tmp_path / f"class {number}/a.mp4", 2)
    data = labelled_clips(tmp_path)
    assert "12 of 17 clips" in repr(data.sample(12))
    assert vidlab.show(data).image.height == 17 * vidlab.show(data[:1]).image.height
    wrong = data.only(vidlab.data.Example(each.path, "darker") for each in data).sample(12)
    result = vidlab.evaluate(wrong, Brightness())
    assert ("12 of 17 clips" in repr(result), len(result.mistakes())) == (True, 12)


def test_an_edit_to_dotenv_needs_no_restart(tmp_path, monkeypatch):
    monkeypatch.chdir(files(tmp_path, "first/a/1.mp4", "first/b/2.mp4", "second/c/3.mp4", "second/d/4.mp4"))
    for name, classes in (("first", ["a", "b"]), ("second", ["c", "d"])):
        (tmp_path / ".env").write_text(f"VIDLAB_DATA={name}\n")
        assert labelled_clips().classes == classes
    (tmp_path / ".env").write_text("")
    assert vidlab.settings.own_data() is None
