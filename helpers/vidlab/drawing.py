"""Putting a chart in a notebook.

ECharts draws it in the kernel, as a picture, so it is saved with the notebook and needs no kernel, network or trust to
be seen again. While the kernel runs, pointing at the picture brings the chart to life.
"""

import base64
import json
import threading
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from vidlab.errors import needs_extra
from vidlab.progress import in_notebook
from vidlab.storage import ASSETS

ECHARTS = ASSETS / "echarts.min.js"
DRAW = """(option, width, height) => {
  const chart = echarts.init(null, null, { renderer: "svg", ssr: true, width, height });
  chart.setOption({ ...JSON.parse(option), animation: false });
  const picture = chart.renderToSVGString();
  chart.dispose();
  return picture;
}"""
_drawing = threading.Lock()


def svg(option: dict[str, Any], width: int, height: int) -> str:
    with needs_extra("notebooks"):
        from py_mini_racer import MiniRacer

    with _drawing, MiniRacer() as engine:
        engine.eval("var global = globalThis; setTimeout = clearTimeout = () => 0")
        engine.eval(ECHARTS.read_text("utf-8"))
        return str(engine.call(f"({DRAW})", json.dumps(option), width, height))


def html(option: dict[str, Any], width: int, height: int, description: str) -> str:
    """The picture, and beside it the chart's data. JupyterLab strips that from a notebook which is not trusted."""
    if in_notebook():
        _listener()
    picture = base64.b64encode(svg(option, width, height).encode()).decode()
    data = json.dumps(option).replace("<", "\\u003c")
    return (
        f'<div class="vidlab-chart"><img alt="{escape(description)}" width="{width}" height="{height}" '
        f'src="data:image/svg+xml;base64,{picture}"><script type="application/json">{data}</script></div>'
    )


@cache
def _listener() -> Any:
    """A widget that is never shown, and so never saved. It only carries ECharts to the page."""
    import anywidget

    library = f"const echarts = {{}}; (function (exports, module) {{ {ECHARTS.read_text('utf-8')}\n}})(echarts, {{}});"

    class Listener(anywidget.AnyWidget):
        _esm = library + Path(__file__).with_name("drawing.js").read_text("utf-8")

    return Listener()
