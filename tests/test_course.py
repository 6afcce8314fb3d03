"""The notebooks and the manual, as one book."""

import re

import jupytext
import numpy as np
import pytest

from build_notebooks import NOTEBOOKS
from footage import write

SOURCES = sorted(NOTEBOOKS.glob("src/*.py"))
PAGES = [NOTEBOOKS.parent / "README.md", *sorted(NOTEBOOKS.parent.glob("d[oa]*/*.md")), *SOURCES]


def prose(page):
    if page.suffix == ".md":
        return page.read_text("utf-8")
    return "\n".join(cell.source for cell in jupytext.read(page).cells if cell.cell_type == "markdown")


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_a_committed_notebook_matches_its_source_and_shows_pictures(source):
    cells = jupytext.read(NOTEBOOKS / f"{source.stem}.ipynb").cells
    assert [cell.source for cell in cells] == [cell.source for cell in jupytext.read(source).cells]
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert any(kind.startswith("image/") for output in outputs for kind in output.get("data", ()))
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]


def test_every_notebook_has_the_same_shape_and_leads_to_the_next():
    assert len(SOURCES) == 17
    for source, following in zip(SOURCES, [*SOURCES[1:], None], strict=True):
        text = prose(source)
        assert re.match(rf"# {source.name[:2]} · .*\?\n\n\*About .* on 2 CPU cores", text), source.name
        assert re.findall("(?m)^## (Findings|Limits|Exercises)$", text) == ["Findings", "Limits", "Exercises"]
        if following:
            assert f"Next: [{prose(following).splitlines()[0][2:]}]({following.stem}.ipynb)" in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    folder = NOTEBOOKS if page in SOURCES else page.parent
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = folder / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall("(?m)^#+ (.*)", prose(target).lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize(
    ("seconds", "fps", "setup"),
    [
        (1.5, 24, None),
        (5, 25, lambda stream: stream.set_display_rotation(90)),
        (1.5, 30, lambda stream: setattr(stream.cctx, "color_trc", 18)),
    ],
    ids=["short", "rotated", "HDR"],
)
def test_the_decoding_lesson_runs_on_a_clip_of_ones_own(tmp_path, monkeypatch, seconds, fps, setup):
    monkeypatch.setenv("VIDLAB_QUICK", "1")
    path = write(tmp_path / "mine.mp4", times=np.arange(seconds * fps) / fps, setup=setup)
    code = (NOTEBOOKS / "src/01_decoding.py").read_text("utf-8")
    exec(code.replace("Video(vidlab.demo_clip())", f"Video({str(path)!r})"), lesson := {})
    assert "mine.mp4" in lesson["note"]
    assert lesson["same"] == (setup is None)
