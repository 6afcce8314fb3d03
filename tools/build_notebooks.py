"""Run notebooks/src/NN_*.py and write notebooks/NN_*.ipynb, fit to be published.

Charts become pictures, which GitHub shows. Frames that are not built in are dropped.
"""

import base64
import io
import re
import sys
import time
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from PIL import Image
from playwright.sync_api import sync_playwright

from lab import QUIET, find_browser
from vidlab.charts import WIDTH
from vidlab.storage import atomic

NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
WITHHELD = "Frames of clips that are not built in are left out here. Run the cell to see them."
WIDGET = "application/vnd.jupyter.widget-view+json"
CHART = 'class="vidlab-chart"'


def publishable(output: NotebookNode) -> NotebookNode | None:
    """An output without progress bars, players, live widgets or frames that are not vidlab's own."""
    if output.output_type == "stream":
        output.text = "\n".join(line.rpartition("\r")[2] for line in output.text.split("\n"))
        output.text = re.sub(r"(?m)^.*Set ray log level.*\n?", "", output.text)  # Ray announces that it will be quiet
        return output if output.text.strip() else None
    if "data" not in output or CHART in output.data.get("text/html", ""):
        return output
    html = output.data.get("text/html", "")
    images = {kind: data for kind, data in output.data.items() if kind.startswith(("image/", "video/"))}
    if images or "<video" in html or "<img" in html:
        built_in = output.metadata.get("vidlab", {}).get("built_in") and images
        output.data = NotebookNode(images if built_in else {"text/markdown": f"*{WITHHELD}*"})
    elif WIDGET in output.data:
        output.data = NotebookNode({"text/markdown": "*This live view appears when you run the cell.*"})
    return output


def execute(source: Path) -> NotebookNode:
    notebook = jupytext.read(source)
    began = time.perf_counter()
    resources = {"metadata": {"path": str(NOTEBOOKS)}}
    options = {"coalesce_streams": True, "record_timing": False, "store_widget_state": False}
    NotebookClient(notebook, timeout=3600, kernel_name="python3", resources=resources, **options).execute()
    print(f"{source.stem}: {time.perf_counter() - began:.0f} s", flush=True)
    notebook.metadata = NotebookNode({"kernelspec": KERNEL, "language_info": {"name": "python"}})
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", NotebookNode()
        if cell.cell_type == "code":
            cell.outputs = list(filter(None, map(publishable, cell.outputs)))
    return notebook


def photograph_charts(notebook: NotebookNode) -> None:
    """Put a PNG in the place of each chart, since GitHub strips pictures out of HTML."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_browser(), args=QUIET).new_page(device_scale_factor=1.5)
        for output in (output for output in outputs if CHART in output.get("data", {}).get("text/html", "")):
            page.set_content(output.data["text/html"])
            Image.open(io.BytesIO(page.locator("img").screenshot())).quantize(256).save(small := io.BytesIO(), "PNG")
            output.data = NotebookNode({"image/png": base64.b64encode(small.getvalue()).decode()})
            output.metadata = NotebookNode({"image/png": {"width": WIDTH}})


def main(prefixes: list[str]) -> None:
    if not find_browser():
        raise SystemExit("Photographing the charts needs Chromium or Chrome on the PATH, or VIDLAB_BROWSER.")
    for source in sorted((NOTEBOOKS / "src").glob("*.py")):
        if source.name.startswith(tuple(prefixes) or ""):
            notebook = execute(source)
            photograph_charts(notebook)
            with atomic(NOTEBOOKS / f"{source.stem}.ipynb") as scratch:
                nbformat.write(nbformat.from_dict(notebook), scratch)


if __name__ == "__main__":
    main(sys.argv[1:])
