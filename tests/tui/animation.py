"""The README's animation: the real cockpit takes one task from a request to a merge.

The agents are scripted. The edits, the tests, the failure and the merge are real.
"""

import re
import time
from contextlib import contextmanager
from html import escape
from typing import NamedTuple

import pytest

from cockpit_core.demo import project
from cockpit_tui.panes.header import Header
from tests.support.lab import Lab, script
from tests.tui.driven import Cockpit
from tests.tui.pictures import svg
from tests.tui.scenes import NOON, FixedClockLink

_SIZE = (120, 34)
_CAPTION_HEIGHT = 48
_CONFIG = '[projects."~/shortlink"]\ncheck = "python -m unittest"\nreview = ["reviewer"]\n'
_MENDED = project.LIMITED_API.replace(project.WRONG_WAIT, project.RIGHT_WAIT).replace(
    "import time", "import math\nimport time"
)


class Frame(NamedTuple):
    picture: str
    seconds: float
    caption: str
    key: str


def _plan(done):
    steps = ("Read the handler", "Add a token bucket", "Write tests", "Try it")
    states = ["completed"] * done + ["in_progress"] + ["pending"] * len(steps)
    return {"plan": [{"content": c, "status": s} for c, s in zip(steps, states, strict=False)]}


def _read(path):
    return {"tool": {"title": f"Read {path}", "kind": "read"}}


_BUILDING = script(
    _plan(0),
    _read("api.py"),
    {"say": "I'll add a **token bucket** per client: a burst of 5, then 1 a second."},
    _plan(1),
    {"write": "api.py", "text": project.LIMITED_API},
    _plan(2),
    {"write": "tests/test_limits.py", "text": project.limit_tests("api")},
    {"usage": 41_000},
    _plan(3),
    {"gate": "asking"},
    {"run": "python -m compileall -q api.py"},
    _plan(4),
    {"say": "Rate limiting is in `api.py`."},
    {"gate": "ending"},
)
_MENDING = script(
    {"gate": "mending"},
    {"write": "api.py", "text": _MENDED},
    {"usage": 52_000},
    {"say": "`Retry-After` rounded **down** to 0. It now rounds up."},
)
_REVIEWING = script(_read("api.py"), {"gate": "judging"}, {"say": "Correct.\n\nVERDICT: PASS"})


@contextmanager
def _team(folder):
    with Lab(folder) as lab, pytest.MonkeyPatch.context() as patch:
        lab.home, lab.project = lab.user_home / ".subagent-cockpit", lab.user_home / "shortlink"
        lab.home.mkdir(mode=0o700)
        lab.env["SUBAGENT_COCKPIT_HOME"] = str(lab.home)
        patch.setenv("HOME", str(lab.user_home))
        patch.setenv("TZ", "UTC")
        patch.setattr(Header, "host", "devbox")
        time.tzset()
        project.create(lab.project)
        lab.configure(_CONFIG)
        busy = script(_read("README.md"), {"usage": 12_000}, {"gate": "never"})
        scripts = {
            "coder": ("claude", [["^The check", _MENDING], ["rate", _BUILDING], ["", busy]]),
            "docs": ("codex", [["", busy]]),
            "reviewer": ("codex", [["", _REVIEWING]]),
        }
        for name, (adapter, on) in scripts.items():
            variant = {"on": on, "marker": False, "reports": False}
            lab.scripted(name, adapter=adapter, variant=variant, allow=["edit(**)"])
        caller = lab.caller(name="claude-code")
        for subagent, title, text in (
            ("coder", "rate-limit", "Add rate limiting to the API, with tests."),
            ("coder", "expiry", "Let links expire."),
            ("docs", "api-guide", "Document the API."),
        ):
            opening = {"subagent": subagent, "title": title, "text": text, "worktree": True}
            caller.call("open", cwd=str(lab.project), wait=False, **opening)
        for agent, gate in (("coder", "asking"), ("coder", "never"), ("docs", "never")):
            lab.agents[agent].reached(gate)
        env = {"COLORTERM": "truecolor"}
        with Cockpit(lab, _SIZE, env=env, link=FixedClockLink, now=lambda: NOON) as cockpit:
            yield cockpit, lab.agents["coder"], lab.agents["reviewer"]
    time.tzset()


def frames(folder):
    with _team(folder) as (cockpit, coder, reviewer):

        def frame(seconds, caption, *wanted, key=""):
            cockpit.sees(*wanted)
            return Frame(svg(cockpit.still()), seconds, caption, key)

        cockpit.press("g")
        yield frame(3, "Your main agent has handed out three tasks", "token bucket", "Plan 3/4")
        coder.release("asking")
        yield frame(3, "One of them needs you", "a approve")
        cockpit.decide("a")
        yield frame(2.5, "One key approves", "Rate limiting is in", "Approved once", key="a")
        coder.release("ending")
        coder.reached("mending")
        yield frame(3.5, "The tests fail, so the work goes back to the agent", "round 2/3")
        coder.release("mending")
        reviewer.reached("judging")
        yield frame(3, "Now they pass, and a second agent reviews the change", "review: rate")
        reviewer.release("judging")
        yield frame(2.5, "Checked and reviewed", "all passed", "L land")
        cockpit.press("v")
        yield frame(3, "Read the diff yourself", "all changes", "BUCKETS", key="v")
        cockpit.press("L")
        yield frame(3, "Land it", "It merges cleanly", key="L")
        cockpit.press("enter", "enter")
        cockpit.sees("remove its worktree?", without="unmerged")
        yield frame(3.5, "The work is on your branch", key="Enter")


def animated(frames):
    """One SVG that shows each frame in turn. A viewer that does not animate shows the second."""
    width, height = map(int, re.search(r'viewBox="0 0 (\d+) (\d+)"', frames[0].picture).groups())
    total, start = sum(frame.seconds for frame in frames), 0
    rules, groups = [], []
    for number, frame in enumerate(frames):
        shown, hidden = 100 * start / total, 100 * (start + frame.seconds) / total
        start += frame.seconds
        before = "0%{visibility:hidden}" if number else ""
        rules.append(
            f"@keyframes f{number}{{{before}{shown:.2f}%{{visibility:visible}}"
            f"{hidden:.2f}%,100%{{visibility:hidden}}}}"
            f"#f{number}{{animation:f{number} {total:g}s step-end infinite}}"
        )
        picture = frame.picture.replace("<svg ", f'<svg height="{height}" ', 1)
        caption = _caption(frame, f"{number + 1}/{len(frames)}", width, height)
        at_rest = "visible" if number == 1 else "hidden"
        groups.append(f'<g id="f{number}" visibility="{at_rest}">\n{picture}{caption}</g>')
    height += _CAPTION_HEIGHT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}">',
        "<style>@media (prefers-reduced-motion:no-preference){",
        *rules,
        "}</style>",
        f'<rect width="{width}" height="{height}" rx="8" fill="#2b3245"/>',
        *groups,
        "</svg>\n",
    ]
    return "\n".join(lines)


def _caption(frame, count, width, top):
    font, line = 'font-family="Helvetica,Arial,sans-serif" font-size="20"', top + 31
    key_width = 24 + 11 * len(frame.key) if frame.key else 0
    key = (
        f'<rect x="20" y="{top + 9}" width="{key_width}" height="30" rx="6" fill="#ffd166"/>'
        f'<text x="{20 + key_width / 2}" y="{line}" text-anchor="middle" font-weight="bold">'
        f"{frame.key}</text>"
    )
    indent = 32 + key_width if frame.key else 20
    return (
        f"<g {font}>{key if frame.key else ''}"
        f'<text x="{indent}" y="{line}" fill="#fff">{escape(frame.caption)}</text>'
        f'<text x="{width - 20}" y="{line}" text-anchor="end" fill="#a9b1c6">{count}</text></g>'
    )
