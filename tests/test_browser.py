"""The charts and the live view, in real JupyterLab with a fake camera."""

import re
import shutil

import nbformat
import pytest
from playwright.sync_api import expect

import vidlab
from build_notebooks import KERNEL, NOTEBOOKS
from lab import fake_camera, find_browser, jupyterlab

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not find_browser(), reason="Chromium is not installed")]
expect.set_options(timeout=120_000)
CAMERA_IS_ON = "() => window.tracks.some(track => track.readyState === 'live')"
SPY = """
window.tracks = [];
const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wish) => {
  if (window.refuse) throw new DOMException("", "NotAllowedError");
  const stream = await ask(wish);
  window.tracks.push(...stream.getTracks());
  return stream;
};"""
HAS_BARS = """canvas => {
  const pixels = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
  return pixels.filter((blue, i) => i % 4 == 2 && blue - pixels[i - 2] > 100).length > 500;
}"""


def camera_goes_off(page):
    page.wait_for_function(f"() => !({CAMERA_IS_ON})()")


def test_notebook_10_from_run_all_to_release(real, tmp_path, monkeypatch):
    vidlab.free_memory(real("xclip"))
    monkeypatch.setenv("VIDLAB_QUICK", "1")
    notebook = nbformat.read(NOTEBOOKS / "10_webcam.ipynb", 4)
    for cell in notebook.cells:  # so that nothing on the page is left over from the committed run
        cell.update({"outputs": [], "execution_count": None} if cell.cell_type == "code" else {})
    nbformat.write(notebook, tmp_path / "10.ipynb")
    with jupyterlab(tmp_path, fake_camera(tmp_path)) as lab:
        page, view = lab.page, lab.page.locator(".vidlab-live")
        page.add_init_script(SPY)
        lab.open("10.ipynb")
        lab.command("notebook:run-all-cells")
        assert lab.errors() == []
        expect(view.locator(".top div")).to_have_count(3)
        expect(view.locator(".label")).to_have_text(re.compile("^(?!nothing).+"))
        assert page.evaluate(CAMERA_IS_ON)

        view.locator(".labels").fill("people outdoors, <img src=x> indoors")
        view.locator(".labels").press("Enter")
        expect(view.locator(".top div")).to_have_text(
            [re.compile("people outdoors"), re.compile("<img src=x> indoors")]
        )

        for release in (view.locator(".stop").click, lambda: lab.command("notebook:interrupt-kernel")):
            release()
            camera_goes_off(page)
            expect(view.locator(".top div")).to_have_count(0)
            view.locator(".start").click()
            expect(view.locator(".top div")).to_have_count(2)

        page.evaluate("window.refuse = true")
        page.locator(".jp-CodeCell .jp-InputPrompt").last.click()
        lab.command("notebook:run-cell")  # the old view lets go, and the new one is refused
        camera_goes_off(page)
        expect(view.locator(".status")).to_contain_text(re.compile(r"refused.*live\(0\)"))
        assert lab.errors() == lab.blocked == []


def test_a_chart_is_drawn_offline_and_after_a_reload_and_closing_stops_a_kernel_source(checkpoint, tmp_path):
    shutil.copy(vidlab.demo_clip(), tmp_path / "clip.mp4")
    cells = [
        "import numpy as np, vidlab; vidlab.charts.bars({'a': np.float32(0.5), 'b': np.int64(1)}, 'Title')",
        f"view = vidlab.live('clip.mp4', {str(checkpoint('xclip'))!r}); view.autostart = False; view",
        "print('state:', view.running, view.error, view.status)",
    ]
    notebook = nbformat.v4.new_notebook(
        cells=list(map(nbformat.v4.new_code_cell, cells)), metadata={"kernelspec": KERNEL}
    )
    nbformat.write(notebook, tmp_path / "a.ipynb")
    with jupyterlab(tmp_path, height=1400) as lab:
        page, chart = lab.page, lab.page.locator(".jp-OutputArea-output canvas").first
        lab.open("a.ipynb")
        lab.command("notebook:run-all-cells")
        page.wait_for_function(HAS_BARS, arg=chart.element_handle())
        lab.command("docmanager:save")
        lab.open("a.ipynb")
        page.wait_for_function(HAS_BARS, arg=chart.element_handle())

        page.locator(".vidlab-live .start").click()
        expect(page.locator(".vidlab-live .top div")).to_have_count(3)
        expect(page.locator(".vidlab-live .rates")).to_contain_text(re.compile(r"^[1-9]\d* fps"))
        lab.command("notebook:clear-all-cell-outputs")
        page.locator(".jp-CodeCell .jp-InputPrompt").nth(2).click()
        lab.command("notebook:run-cell")
        expect(page.locator(".jp-OutputArea-output")).to_contain_text("state: False None Stopped.")
        assert lab.errors() == lab.blocked == []
