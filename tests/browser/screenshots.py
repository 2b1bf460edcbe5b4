"""Photograph the page on the demo's team: `make screenshots`, or with a folder for every page."""

import base64
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from cockpit_core.demo.stage import PACE_VARIABLE
from cockpit_core.model import commands
from cockpit_core.model.sessions import Role
from tests.browser import chromium
from tests.support.lab import Lab, until
from tests.web.served import serving

PICTURE = Path(__file__).parents[2] / "screenshots" / "web.png"
TABS = ("", "/tools", "/plan", "/changes", "/checks", "/details", "/log", "/land")
_FRAME = "border:1px solid #8886;border-radius:14px;height:720px"


@contextmanager
def demo(lab):
    """The operator's client, once the team has come to rest with its requests."""
    folder = lab.root / "demo"
    folder.mkdir()
    lab.home = folder / "home"
    lab.env |= {"SUBAGENT_COCKPIT_HOME": str(lab.home), "HOME": str(folder), PACE_VARIABLE: "0"}
    command = [sys.executable, "-m", "cockpit_core.demo.scene", folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=lab.environment(), **pipes) as scene:
        scene.stdout.readline()
        operator = lab.client(Role.OPERATOR)
        until(lambda: len(operator.call(commands.Pending())) >= 2)
        until(lambda: all(s.requests or not s.busy for s in operator.call(commands.Sessions())))
        yield operator


def photograph(browser, origin, operator, size, scheme, paths):
    context = browser.new_context(**size, color_scheme=scheme, device_scale_factor=1.5)
    page = context.new_page()
    chromium.pair(page, origin, operator, "iPhone" if size is chromium.PHONE else "Laptop")
    for path in paths:
        page.goto(origin + path)
        page.wait_for_function("() => !document.querySelector('[aria-disabled], #planning')")
        yield page.screenshot()
    context.close()


def main(folder=None):
    with (
        tempfile.TemporaryDirectory() as scratch,
        Lab(scratch) as lab,
        demo(lab) as operator,
        serving(lab) as served,
        chromium.playwright() as playwright,
    ):
        browser = playwright.chromium.launch(**chromium.launch_options())
        looking = (browser, served.origin, operator)
        keys = sorted(each.key for each in operator.call(commands.Sessions()))
        if folder:
            paths = ["/", "/sessions", "/digest", "/search?q=limit", "/new", "/pair"]
            paths += [f"/sessions/{key}" for key in keys[1:]]
            paths += [f"/sessions/{keys[0]}{tab}" for tab in TABS]
            for name, size in (("phone", chromium.PHONE), ("desktop", chromium.DESKTOP)):
                for scheme in ("light", "dark"):
                    for number, png in enumerate(photograph(*looking, size, scheme, paths)):
                        Path(folder, f"{name}-{scheme}-{number:02}.png").write_bytes(png)
            return
        pictures = [
            *photograph(*looking, chromium.DESKTOP, "dark", [f"/sessions/{keys[0]}"]),
            *photograph(*looking, chromium.PHONE, "light", [f"/sessions/{keys[-1]}"]),
        ]
        sources = (f"data:image/png;base64,{base64.b64encode(png).decode()}" for png in pictures)
        images = "".join(f'<img style="{_FRAME}" src="{source}">' for source in sources)
        page = browser.new_page(viewport={"width": 1600, "height": 730})
        page.set_content(f'<div style="display:inline-flex;gap:24px">{images}</div>')
        page.locator("div").screenshot(path=PICTURE, omit_background=True)
        print("screenshots/web.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
