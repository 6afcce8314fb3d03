"""What each command does: call the package, then print."""

import json
from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import vidlab
from vidlab.errors import DataError, VideoError
from vidlab.labels import read_labels
from vidlab.progress import progress, say
from vidlab.storage import check_output


def classify(options: Namespace) -> int:
    from vidlab.classification import Predictions, classify_each
    from vidlab.sampling import Views

    examples = vidlab.data.gather(options.paths, options.fps)
    settings: dict[str, Any] = {"labels": _labels(options), "sampling": options.sampling}
    settings |= {"views": Views.parse(options.views)} if options.views else {}
    results: Iterable[Any]
    if options.output:
        from vidlab.archive import storing_each

        vidlab.ledger.check_format(options.output)
        check_output(options.output, _inputs(options), overwrite=True)  # whether it can be resumed is seen later
        results = storing_each(
            examples, options.output, _model(options), **settings, **_given(options, "ray", "overwrite")
        )
    elif options.ray:
        from vidlab.cluster import classify_on_ray

        model = _model(options)
        settings |= {"labels": model.vocabulary(settings["labels"]), "views": model.views(options.views or "auto")}
        results = progress(
            classify_on_ray(examples, model, address=options.ray, **settings), "Classifying", len(examples)
        )
    else:
        results = progress(classify_each(examples, _model(options), **settings), "Classifying", len(examples))
    kept, failed = [], 0
    for scores in results:
        failed += bool(scores.error)
        if options.json:
            top = [{"label": label, "score": score} for label, score in scores.top()]
            _lines([{"video": scores.video, "top": top, "error": scores.error}])
        elif not options.output:
            kept.append(scores)
        if scores.error:
            say(scores.error)
    if failed < len(kept):
        print(Predictions(kept)._shown().to_string(index=False, float_format="{:.3f}".format))
    if failed or options.output:
        where = f" into {options.output}" if options.output else ""
        say(f"Scored {len(examples) - failed:,} of {len(examples):,} videos{where}; {failed:,} failed.")
    return int(failed == len(examples))


def evaluate(options: Namespace) -> None:
    data, labels = _data(options), _labels(options)
    result = vidlab.evaluate(data, _model(options), labels, **_given(options, "views", "sampling"))
    _report(options, result, [result.summary()])


def ablate(options: Namespace) -> None:
    data, labels = _data(options), _labels(options)
    beside = None if options.single_frame.lower() == "none" else options.single_frame
    settings = {"single_frame": beside, "sampling": options.sampling, "seed": options.seed} | _given(options, "views")
    result = vidlab.ablate(data, _model(options), labels, **settings)
    _report(options, result, result.summary())


def compare(options: Namespace) -> None:
    models = options.models and [name.strip() for name in options.models.split(",")]
    _report(options, vidlab.compare(_data(options), models, _labels(options), **_given(options, "views")))


def data(options: Namespace) -> None:
    report = _data(options).report
    problems = {"unreadable": report.unreadable, "duplicates": report.duplicates, "shared": report.shared}
    _report(options, report, [{"name": report.name, "classes": _records(report.to_pandas())} | problems])


def fewshot(options: Namespace) -> None:
    reading = _given(options, "classes", "names", "fps")
    support, query = (each and vidlab.labelled_clips(each, **reading) for each in (options.support, options.query))
    settings = _given(options, "ways", "shots", "episodes", "classifier", "exclude_overlap", "views", "seed")
    result = vidlab.fewshot(support, query, _model(options), **settings)
    _report(options, result, [result.summary()])


def fit(options: Namespace) -> None:
    names = ("method", "views", "epochs", "learning_rate", "flip", "overwrite", "seed", "fast", "device", "precision")
    result = vidlab.fit(_data(options), options.output, options.model, **_given(options, *names))
    _report(options, result, [result.summary()])


def boundaries(options: Namespace) -> int:
    from vidlab.boundaries.head import Head

    settings = _given(options, "causal", "threshold") | {"head": options.head and Head.load(options.head)}
    worked = False
    for example in vidlab.data.gather(options.paths, options.fps):
        try:
            found, error, worked = [round(time, 3) for time in vidlab.find_boundaries(example, **settings)], None, True
        except VideoError as failure:
            found, error = [], str(failure)
            say(error)
        if options.json or not error:
            line = f"{example.path}: {', '.join(f'{time:.2f}' for time in found) or 'none'}"
            _report(options, line, [{"video": example.path, "boundaries": found, "error": error}])
    return int(not worked)


def locate(options: Namespace) -> None:
    from vidlab.data.activitynet import write_spans

    _check_outputs(options)
    video = vidlab.Video(options.video, fps=options.fps)
    spans = vidlab.locate(video, options.labels, _model(options), **_given(options, "ordered", "threshold"))
    _report(options, spans)
    if options.output:
        write_spans(spans, options.output)


def search(options: Namespace) -> None:
    _report(
        options,
        vidlab.search(
            options.text, vidlab.data.gather(options.paths, options.fps), _model(options), **_given(options, "top")
        ),
    )


def ask(options: Namespace) -> None:
    settings = _given(options, "options", "frames", "policy")
    answer = vidlab.ask(vidlab.Video(options.video), options.question, model=_model(options), **settings)
    _report(options, answer, [answer.summary()])


def quiz(options: Namespace) -> None:
    from vidlab.data.questions import read_questions

    questions = read_questions(options.questions, options.videos)
    _check_outputs(options, *(part for question in questions for part in question.footage))
    result = vidlab.quiz.quiz(questions, _model(options), **_given(options, "frames"))
    _report(options, result, result.summary())


def caption(options: Namespace) -> int:
    captions = vidlab.caption(options.paths, _model(options), unique=options.unique, prompts=options.prompts)
    _report(options, captions)
    return int(all(each.error for each in captions))


def export(options: Namespace) -> None:
    _check_outputs(options)
    gap = vidlab.export_onnx(options.model, options.output, _labels(options), **_given(options, "views", "overwrite"))
    _report(
        options,
        f"Wrote {options.output}; it differs from torch by {gap:.1e}.",
        [{"output": options.output, "difference": gap}],
    )


def extract(options: Namespace) -> None:
    clips = vidlab.extract(_data(options), options.output, _model(options), **_given(options, "views", "overwrite"))
    _report(options, f"Wrote {clips:,} clips to {options.output}.", [{"output": options.output, "clips": clips}])


def cache(options: Namespace) -> None:
    from vidlab.inference import cache

    if options.clear:
        cache.clear()
    (entries, size), folder = cache.size(), vidlab.storage.cache_folder("features")
    record = {"folder": folder, "entries": entries, "bytes": size}
    _report(options, f"{folder}: {entries:,} entries, {size / 1e6:,.1f} MB", [record])


def watch(options: Namespace) -> None:
    _check_outputs(options)
    source, labels = vidlab.cameras.as_source(options.source, options.realtime, options.fps), _labels(options)
    gate = vidlab.Gate(**_given(options, "threshold", "motion"))
    settings = {"model": _model(options), "labels": labels} | _given(options, "window", "step", "views", "overwrite")
    if options.idle:
        idle = list(vidlab.watch(vidlab.Video(options.idle), **settings))
        gate = vidlab.alarms.fit_gate(idle, gate=gate)
        say(repr(vidlab.alarms.alarm_report(idle, gate=gate)))
    extra = ["boundaries"] if options.boundaries else []
    with closing(
        iter(vidlab.watch(source, gate=gate, output=options.output, boundaries=options.boundaries, **settings))
    ) as windows:
        for window in windows:
            if options.json:
                _lines([{name: getattr(window, name) for name in ("start", "end", "label", "score", "motion", *extra)}])
            else:
                changes = "".join(f"  | boundary at {time:.2f}" for time in window.boundaries)
                print(
                    f"{window.start:8.2f} {window.end:8.2f}  {window.score:.2f}  {window.label or '-'}{changes}",
                    flush=True,
                )


def models(options: Namespace) -> None:
    table = vidlab.list_models()
    _report(options, table.to_string(index=False, na_rep="-"), _records(table))


def doctor(options: Namespace) -> int:
    checks = list(vidlab.doctor.checks())
    lines = []
    for check in checks:
        mark = "ok" if check["ok"] else "FAIL" if check["needed"] else "note"
        lines += [f"{mark:5}{check['check']:12}{check['detail']}"] + [f"{'':17}{check['remedy']}"] * (not check["ok"])
    _report(options, "\n".join(lines), checks)
    return int(any(check["needed"] and not check["ok"] for check in checks))


def _model(options: Namespace) -> Any:
    return vidlab.load_model(options.model, fast=options.fast, device=options.device, precision=options.precision)


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    """The options that were set, so that the package's defaults hold for the rest."""
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def _labels(options: Namespace) -> tuple[str, ...] | None:
    return None if options.labels is None else read_labels(options.labels)


def _data(options: Namespace) -> Any:
    if not (options.data or vidlab.settings.own_data()):
        raise DataError("name the labelled data, or set VIDLAB_DATA; 'builtin' needs no download")
    reading = _given(options, "classes", "videos", "names", "fps")
    data = vidlab.labelled_clips(options.data, getattr(options, "split", None), **reading)
    _check_outputs(options, *data.files, *data)
    return data


def _inputs(options: Namespace) -> list[str | Path]:
    """Whatever in the command may name a file to be read, and the files of a model's folder."""
    names = ("data", "video", "source", "idle", "questions", "labels", "classes", "names")
    named = [*getattr(options, "paths", ()), *_given(options, *(name for name in names if name in options)).values()]
    return [*named, *Path(options.model).glob("*.*")] if "model" in options else named


def _check_outputs(options: Namespace, *inputs: Any) -> None:
    """Before any work is done."""
    for output in filter(None, (getattr(options, name, None) for name in ("output", "csv"))):
        check_output(output, [*_inputs(options), *inputs], options.overwrite)


def _records(table: Any) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _lines(records: Iterable[dict[str, Any]]) -> None:
    for record in records:
        print(json.dumps(record, default=str), flush=True)


def _report(options: Namespace, result: Any, records: Iterable[dict[str, Any]] | None = None) -> None:
    """Print a result as a table or as JSON lines, by default the rows of its `to_pandas()`."""
    if options.json:
        _lines(_records(result.to_pandas()) if records is None else records)
    else:
        print(result)
    if getattr(options, "csv", None):
        result.to_csv(options.csv)
