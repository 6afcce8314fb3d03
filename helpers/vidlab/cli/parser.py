"""Every command's arguments."""

import re
from argparse import ArgumentParser
from importlib.metadata import version
from typing import Any, NoReturn

MODELS = "xclip, vjepa2, videomae*, timesformer*, vivit, clip, siglip2, smolvlm2, a Hub id or a folder"
DATA = "a folder per class, a CSV or list of path and label, a published layout, builtin or kinetics-mini"
SHARED: dict[str, dict[str, Any]] = {
    "paths": {"nargs": "+", "metavar": "PATH", "help": "videos, or folders of them"},
    "data": {"nargs": "?", "metavar": "DATA", "help": f"{DATA} (default: VIDLAB_DATA)"},
    "video": {"metavar": "VIDEO"},
    "text": {"metavar": "TEXT"},
    "question": {"metavar": "QUESTION"},
    "--frames": {"type": int, "help": "the most frames to read (default: 8 for ask, 4 for quiz)"},
    "--labels": {"help": "a comma-separated list, or a file with one label a line"},
    "--views": {
        "help": "auto, the default, sees all of the picture and of a long video; or clips x crops, such as 1x1"
    },
    "--sampling": {
        "default": "auto",
        "choices": ("auto", "uniform", "segments", "dense"),
        "help": "which frames to read (default: auto, as the model was trained)",
    },
    "--split": {"help": "the split to score (default: val, else test, else all)"},
    "--classes": {"help": "keep only these classes of the data: a list or a file"},
    "--videos": {"metavar": "FOLDER", "help": "where the videos are, if not beside their annotations"},
    "--csv": {"metavar": "FILE", "help": "also save the results as CSV"},
    "--overwrite": {"action": "store_true", "help": "replace an output that is already there; never an input"},
    "--names": {"help": "the names of classes that the data gives as numbers, from 0: a list or a file"},
    "--fps": {"type": float, "help": "the rate of folders of frames (default: 30)"},
    "--seed": {"type": int, "default": 0},
}
SELECT = ("data", "--split", "--classes", "--videos", "--names", "--fps")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """It quotes the words that it could not place, and an address may hold a password."""
        super().error(re.sub(r"(\w+://)\S+", r"\1hidden", message))


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="vidlab", description="Classify video, and measure how far to trust the answer.")
    parser.add_argument("--version", action="version", version=f"vidlab {version('vidlab')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, *shared: str, model: str | None = None) -> ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose[0].upper() + purpose[1:] + ".")
        for flag in shared:
            sub.add_argument(flag, **SHARED[flag])
        if model:
            sub.add_argument("--model", default=model, help=f"{MODELS} (default: {model}; * non-commercial)")
            sub.add_argument("--fast", action="store_true", help="trade a little fidelity for speed")
            sub.add_argument("--device", help="cuda, mps or cpu (default: the best present)")
            sub.add_argument("--precision", choices=("float32", "bfloat16", "float16"))
        sub.add_argument("--json", action="store_true", help="print one JSON object a line")
        return sub

    sub = command(
        "classify",
        "say what happens in videos",
        "paths",
        "--labels",
        "--views",
        "--sampling",
        "--fps",
        "--overwrite",
        model="xclip",
    )
    sub.add_argument("--output", metavar="FILE", help="stream to a .csv, .parquet or .jsonl file; run again to resume")
    sub.add_argument("--ray", nargs="?", const="local", metavar="ADDRESS", help="run on Ray: here, or on a cluster")

    scoring = (*SELECT, "--labels", "--views", "--csv", "--overwrite")
    command("evaluate", "score a model on labelled clips", *scoring, "--sampling", model="xclip")
    sub = command("ablate", "test whether a task needs motion", *scoring, "--sampling", "--seed", model="xclip")
    sub.add_argument("--single-frame", default="auto", metavar="MODEL", help="the image model beside it, or none")
    sub = command("compare", "score and time several models on the same clips", *scoring)
    sub.add_argument("--models", help="a comma-separated list (default: all that can be had)")
    command("data", "report what a labelled set holds, and what is wrong with it", *SELECT)

    sub = command(
        "fewshot",
        "measure how well a few examples teach a class",
        "--classes",
        "--names",
        "--fps",
        "--views",
        "--seed",
        model="xclip",
    )
    sub.add_argument("support", metavar="SUPPORT", help="labelled clips to draw the examples from")
    sub.add_argument("query", nargs="?", metavar="QUERY", help="labelled clips to test on (default: the rest)")
    sub.add_argument("--ways", type=int, help="classes in an episode (default: 5)")
    sub.add_argument("--shots", type=int, help="examples of each (default: 5)")
    sub.add_argument("--episodes", type=int, help="default: 200")
    sub.add_argument("--classifier", choices=("logistic", "prototype"))
    sub.add_argument("--exclude-overlap", action="store_true", help="drop classes that the model may have been taught")

    sub = command(
        "fit", "teach a model your own classes", "data", *SELECT[2:], "--views", "--seed", "--overwrite", model="xclip"
    )
    sub.add_argument("--output", required=True, metavar="FOLDER", help="where to save the classifier")
    sub.add_argument("--method", choices=("probe", "attentive", "lora", "last-blocks"), help="default: probe")
    sub.add_argument("--epochs", type=int, help="at most this many passes over the clips")
    sub.add_argument("--learning-rate", type=float)
    sub.add_argument("--flip", action="store_true", help="also train on mirrored clips; wrong if left and right matter")

    sub = command(
        "watch",
        "label a camera, a stream or a file, window by window",
        "--labels",
        "--views",
        "--fps",
        "--overwrite",
        model="xclip",
    )
    sub.add_argument("source", metavar="SOURCE", help="a camera's number, an rtsp:// or http:// address, or a file")
    sub.add_argument("--window", type=float, metavar="SECONDS", help="default: 2, or a saved classifier's own")
    sub.add_argument("--step", type=float, metavar="SECONDS", help="between windows (default: an eighth, 0.25 or more)")
    sub.add_argument("--threshold", type=float, help="the score that starts an event")
    sub.add_argument("--motion", type=float, help="the share of the picture that must change; 0 labels still scenes")
    sub.add_argument("--idle", metavar="VIDEO", help="raise those two until this footage raises no event")
    sub.add_argument("--realtime", action="store_true", help="play a file at its own pace, dropping windows if need be")
    sub.add_argument("--boundaries", action="store_true", help="also report event boundaries as they are found")
    sub.add_argument("--output", metavar="FILE.mp4", help="write the video with its labels")

    sub = command("boundaries", "find where one event ends and the next begins", "paths", "--fps")
    sub.add_argument("--causal", action="store_true", help="look only half a second ahead, as on a live stream")
    sub.add_argument("--head", metavar="FILE", help="a trained boundary head, in place of the built-in rule")
    sub.add_argument("--threshold", type=float, help="above 1 finds fewer, below 1 more")

    sub = command(
        "locate",
        "find when each label happens in an untrimmed video",
        "video",
        "--labels",
        "--fps",
        "--overwrite",
        model="siglip2",
    )
    sub.add_argument("--ordered", action="store_true", help="the labels are steps, to be found once each and in order")
    sub.add_argument("--threshold", type=float, help="the evidence that a span needs (default: 0.5)")
    sub.add_argument("--output", metavar="FILE.json", help="also save the spans as ActivityNet results")

    sub = command("search", "find the moments that show some words", "text", "paths", "--fps", model="siglip2")
    sub.add_argument("--top", type=int, help="how many (default: 10)")

    sub = command("ask", "answer a question about a video", "video", "question", "--frames", model="smolvlm2")
    sub.add_argument("--options", help="a comma-separated list to choose from")
    sub.add_argument("--policy", choices=("adaptive", "uniform"), help="how to pick frames (default: adaptive)")

    sub = command(
        "quiz",
        "score answers and evidence on questions with known answers",
        "--frames",
        "--overwrite",
        model="smolvlm2",
    )
    sub.add_argument("questions", metavar="QUESTIONS", help="a CSV of your own, or one of HD-EPIC's JSON files")
    sub.add_argument("--videos", **SHARED["--videos"])
    sub.add_argument("--csv", **SHARED["--csv"])

    sub = command("caption", "describe clips in words", "paths", model="smolvlm2")
    sub.add_argument("--unique", action="store_true", help="add what sets each clip apart from the others")
    sub.add_argument("--prompts", metavar="FILE", help="the prompts to choose among, one a line")

    sub = command("export", "write a model as one ONNX file", "--labels", "--views", "--overwrite")
    sub.add_argument("--model", default="xclip", help="a name, a Hub id or a saved classifier (default: xclip)")
    sub.add_argument("--output", required=True, metavar="FILE.onnx")

    sub = command(
        "extract",
        "decode labelled clips once, into WebDataset shards",
        *SELECT,
        "--views",
        "--overwrite",
        model="xclip",
    )
    sub.add_argument("--output", required=True, metavar="FOLDER")

    command("cache", "show the size of the feature cache").add_argument("--clear", action="store_true")
    command("models", "list the catalog, with licences")
    command("doctor", "check what works on this machine")
    return parser
