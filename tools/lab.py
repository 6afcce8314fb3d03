"""A real JupyterLab in headless Chromium, on loopback, with every outside request blocked."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from PIL import Image
from playwright.sync_api import Page, Route, sync_playwright

from vidlab import Video, demo_clip
from vidlab.data.reels import cover

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def find_browser() -> str | None:
    """VIDLAB_BROWSER, or Chromium or Chrome on the PATH."""
    mac = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
    names = (os.environ.get("VIDLAB_BROWSER", "chromium"), "google-chrome", "chromium-browser", mac)
    return next(filter(None, map(shutil.which, names)), None)


def fake_camera(folder: Path) -> list[str]:
    """Chromium's flags for a 640x480, 30 fps camera that plays the demo clip in a loop."""
    with (file := folder / "camera.mjpeg").open("wb") as film:
        for frame in Video(demo_clip()).stream():
            Image.fromarray(cover(frame.pixels, (480, 640))[0].permute(1, 2, 0).numpy()).save(film, "JPEG")
    return [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={file}",
    ]


@dataclass
class Lab:
    page: Page
    address: str
    token: str
    blocked: list[str] = field(default_factory=list)

    def open(self, notebook: str) -> None:
        self.page.goto(f"{self.address}/lab/tree/{notebook}?reset&token={self.token}")
        self.page.wait_for_selector(".jp-Notebook .jp-Cell")
        self.page.wait_for_function(
            "() => jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )

    def command(self, name: str) -> None:
        """Run a JupyterLab command and wait for it: "notebook:run-all-cells", say."""
        self.page.evaluate("async name => { await jupyterapp.commands.execute(name) }", name)

    def errors(self) -> list[str]:
        """Tracebacks and warnings in the notebook's outputs."""
        return self.page.locator('[data-mime-type="application/vnd.jupyter.stderr"]').all_inner_texts()

    def _guard(self, route: Route) -> None:
        if urlsplit(route.request.url).hostname == "127.0.0.1":
            route.continue_()
        else:
            self.blocked.append(route.request.url)
            route.abort()


@contextmanager
def jupyterlab(
    folder: Path, flags: Sequence[str] = (), height: int = 1000, options: Sequence[str] = ()
) -> Iterator[Lab]:
    """Serve `folder` with fresh settings, and open a browser on it. `flags` go to that, and `options` to the server."""
    if (browser := find_browser()) is None:
        raise SystemExit("This needs Chromium or Chrome on the PATH, or its path in VIDLAB_BROWSER.")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex(16)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, sync_playwright() as playwright:
        settings = Path(home, "lab/user-settings/@jupyterlab")
        for name, content in {
            "notebook-extension/tracker": '{"windowingMode": "none"}',
            "apputils-extension/notification": '{"fetchNews": "false", "checkForUpdates": false}',
        }.items():
            (settings / name).parent.mkdir(parents=True)
            (settings / f"{name}.jupyterlab-settings").write_text(content)
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
        command += [f"--port={port}", "--expose-app-in-browser", "--LabApp.extension_manager=readonly", *options]
        environment = os.environ | {
            "JUPYTER_CONFIG_DIR": home,
            "JUPYTER_RUNTIME_DIR": home,
            "JUPYTER_TOKEN": token,
        }
        server = subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
        try:
            _wait_for(port, server)
            chromium = playwright.chromium.launch(executable_path=browser, args=[*QUIET, *flags])
            page = chromium.new_page(viewport={"width": 1300, "height": height})
            page.set_default_timeout(120_000)
            lab = Lab(page, f"http://127.0.0.1:{port}", token)
            page.route("**/*", lab._guard)
            yield lab
            chromium.close()
        finally:
            server.terminate()
            server.wait(60)


def _wait_for(port: int, server: subprocess.Popen) -> None:
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        if server.poll() is not None:
            break
        time.sleep(0.1)
    raise RuntimeError("JupyterLab did not start")
