"""The charts and the live view, in real JupyterLab with a fake camera."""

import re
import shutil

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

import vidlab
from build_notebooks import KERNEL, NOTEBOOKS
from footage import write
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
HAS_BARS = """drawn => {
  const pen = Object.assign(document.createElement('canvas'), {width: 760, height: 200}).getContext('2d');
  pen.drawImage(drawn, 0, 0);
  const pixels = pen.getImageData(0, 0, 760, 200).data;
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


def write_notebook(path, *cells):
    cells = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL}), path)


def run_cell(lab, number):
    lab.page.locator(".jp-CodeCell .jp-InputPrompt").nth(number).click()
    lab.command("notebook:run-cell")


def test_a_chart_comes_to_life_and_is_still_there_without_its_kernel(tmp_path):
    chart = "import numpy as np, vidlab; vidlab.charts.bars({'a': np.float32(0.5), 'b': np.int64(1)}, 'Title')"
    write_notebook(tmp_path / "a.ipynb", chart)
    with jupyterlab(tmp_path) as lab:
        page, picture = lab.page, lab.page.locator(".vidlab-chart img")
        lab.open("a.ipynb")
        lab.command("notebook:run-all-cells")
        page.wait_for_function(HAS_BARS, arg=picture.element_handle())
        page.wait_for_function("() => globalThis.vidlabCharts")
        page.locator(".vidlab-chart").hover()
        page.wait_for_function(HAS_BARS, arg=page.locator(".vidlab-chart canvas").element_handle())
        lab.command("docmanager:save")
        page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        # An edit from outside also takes away the notebook's trust.
        (tmp_path / "b.ipynb").write_text((tmp_path / "a.ipynb").read_text().replace("import numpy", "import  numpy"))
        for name in ("a.ipynb", "b.ipynb"):
            lab.open(name)
            page.wait_for_function(HAS_BARS, arg=picture.element_handle())
        assert lab.errors() == lab.blocked == []


def test_the_camera_follows_the_link_a_reload_and_a_restart(checkpoint, tmp_path):
    write_notebook(
        tmp_path / "a.ipynb", f"import vidlab; vidlab.live('browser', {str(checkpoint('xclip'))!r}, output='a.mp4')"
    )
    with jupyterlab(tmp_path, fake_camera(tmp_path)) as lab:
        page, view, link = lab.page, lab.page.locator(".vidlab-live"), {"up": True}

        def relay(browser):
            server = browser.connect_to_server()
            browser.on_message(lambda message: link["up"] and server.send(message))
            server.on_message(lambda message: link["up"] and browser.send(message))

        def labels_arrive():
            page.evaluate("() => new Promise(done => addEventListener('vidlab-window', () => done(), {once: true}))")
            assert page.evaluate(CAMERA_IS_ON)

        page.route_web_socket(re.compile("/channels"), relay)
        page.add_init_script(SPY)
        lab.open("a.ipynb")
        lab.command("notebook:run-all-cells")
        labels_arrive()
        for outage in (lambda: page.wait_for_timeout(4000), lambda: camera_goes_off(page)):
            link["up"] = False
            outage()
            link["up"] = True
            labels_arrive()

        lab.command("docmanager:save")
        lab.open("a.ipynb")
        expect(view.locator(".status")).to_contain_text(re.compile(r"reloaded.*a\.mp4"))
        assert vidlab.Video(tmp_path / "a.mp4").duration > 9
        view.locator(".start").click()
        for _ in range(12):
            labels_arrive()

        page.evaluate("() => { jupyterapp.shell.currentWidget.sessionContext.restartKernel() }")
        camera_goes_off(page)
        expect(view.locator(".status")).to_contain_text("camera is off")
        expect(view.locator(".label")).to_be_empty()
        assert vidlab.Video(tmp_path / "a-2.mp4").duration > 1
        asked = page.evaluate("window.tracks.length")
        view.locator(".start").dispatch_event("click")
        page.wait_for_timeout(2500)
        assert page.evaluate("window.tracks.length") == asked


def test_a_file_ends_with_its_events_on_screen_and_closing_stops_it(checkpoint, tmp_path):
    shutil.copy(vidlab.demo_clip(), tmp_path / "clip.mp4")
    options = f"{str(checkpoint('xclip'))!r}, output='out.mp4', gate=vidlab.Gate(threshold=0, motion=0)"
    report = "print('state:', view.running, view.error, view.status, len(view.events) > 0)"
    write_notebook(tmp_path / "a.ipynb", f"import vidlab; (view := vidlab.live('clip.mp4', {options}))", report)
    with jupyterlab(tmp_path, height=1400) as lab:
        page, view = lab.page, lab.page.locator(".vidlab-live")
        lab.open("a.ipynb")
        run_cell(lab, 0)
        expect(view.locator(".rates")).to_contain_text(re.compile(r"^[1-9]\d* fps"))
        expect(view.locator(".status")).to_have_text("The source has ended. The video is in out.mp4.")
        expect(view.locator(".events")).to_contain_text(re.compile(r"to 7\.5 s"))
        expect(view.locator(".label")).not_to_be_empty()
        assert len(vidlab.Video(tmp_path / "out.mp4")) == len(vidlab.Video(tmp_path / "clip.mp4"))
        view.locator(".start").click()
        expect(view.locator(".status")).to_be_empty()
        expect(view.locator(".top div")).to_have_count(3)
        lab.command("notebook:clear-all-cell-outputs")
        run_cell(lab, 1)
        expect(page.locator(".jp-OutputArea-output")).to_contain_text(
            "False None Stopped. The video is in out-2.mp4. True"
        )
        assert lab.errors() == lab.blocked == []


def test_a_click_plays_a_whole_result_and_the_links_of_make_lab_open(tmp_path):
    (tmp_path / "notebooks").mkdir()
    for name in ("docs", "tools/lab-settings"):
        shutil.copytree(NOTEBOOKS.parent / name, tmp_path / name)
    shutil.copy(NOTEBOOKS.parent / "README.md", tmp_path)
    write(tmp_path / "notebooks/a.mp4", times=np.arange(100) / 5)
    footer = nbformat.read(NOTEBOOKS / "00_task_overview.ipynb", 4).cells[-1]
    found = "import vidlab; vidlab.show(vidlab.span.Spans([vidlab.Span(0, 19, 'a', video='a.mp4')]))"
    write_notebook(tmp_path / "notebooks/a.ipynb", found, footer)
    options = re.search("LAB := (.*)", (NOTEBOOKS.parent / "Makefile").read_text())[1].split()
    with jupyterlab(tmp_path, options=options) as lab:
        lab.open("notebooks/a.ipynb")
        lab.command("notebook:run-all-cells")
        film = lab.page.locator(".jp-OutputArea-output video")
        lab.page.wait_for_function("film => film.readyState > 1", arg=film.element_handle())
        film.click(position={"x": 130, "y": 30})
        lab.page.wait_for_function("film => film.currentTime > 0", arg=film.element_handle())
        assert film.evaluate("film => film.duration") == pytest.approx(19, abs=0.3)
        for link, heading in (("Terms", "Terms"), ("All notebooks", "The notebooks")):
            lab.page.get_by_role("tab", name="a.ipynb").click()
            lab.page.locator(".jp-Notebook").get_by_role("link", name=link).click()
            expect(lab.page.locator(".jp-MarkdownViewer").get_by_role("heading", name=heading).first).to_be_visible()
