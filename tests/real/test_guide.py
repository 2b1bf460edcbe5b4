"""docs/guide.md, followed in one shell with Codex and Claude Code. The commands are the page's."""

import re
import shlex

from tests.docs.pages import ROOT, blocks_of
from tests.policy.keys import press
from tests.real.conversation import PATIENCE
from tests.real.real_lab import TOOLS
from tests.real.vendors import VENDORS
from tests.support.terminal import ENTER

PAGE = "docs/guide.md"
TEXT = (ROOT / PAGE).read_text(encoding="utf-8")
CODEX, CLAUDE = VENDORS["codex"], VENDORS["claude"]
SLUGIFY = 'slugify = lambda title: "-".join(re.findall("[a-z]+", title.lower()))'
OPENING = {"subagent": "coder", "cwd": "$PROJECT", "title": "readme", "text": "Add a README."}
CUES = [
    (r"^Review another", [{"say": "Good.\n\nVERDICT: PASS"}]),
    (r"^Write slug\.py", [CODEX.write("slug.py", f"import re; {SLUGIFY}"), {"say": "WRITTEN"}]),
    (r"^I reviewed.*docstring", [CODEX.shell("echo '\"Slugs.\"' >>slug.py"), {"say": "AMENDED"}]),
    (r"^Have the cockpit's", [CLAUDE.mcp("subagent-cockpit", "open", **OPENING), {"say": "ASKED"}]),
    (r"^Add a README", [CODEX.write("README.md", "# Slugs"), {"say": "DOCUMENTED"}]),
]


class Reader:
    """Someone at a shell, who takes the page's blocks in their order."""

    def __init__(self, lab):
        self.lab, self.blocks, self._started_at = lab, blocks_of(PAGE), 0
        self.shell = lab.terminal(command=["bash", "--norc", "-e", "-i"], cwd=lab.user_home)

    def take(self, language):
        block = self.blocks.pop(0)
        assert block.language == language, block
        return block.text

    def start(self, text=None):
        (file := self.lab.root / "step.sh").write_text(text or self.take("sh"))
        self._started_at = len(self.shell.output)
        self.shell.send(f". {shlex.quote(str(file))}; echo ENDED-$?{ENTER}")

    def finish(self):
        """Press Enter at each question. Returns all that the step has printed."""
        answered = 0
        while "ENDED-0" not in (shown := self._printed()):
            asked = len(re.findall(r"\[(?:Y/n|y/N|either)\]", shown))
            self.shell.send(ENTER * (asked - answered))
            answered = asked
            assert self.shell.read(PATIENCE), self.shell.text()
        return shown

    def _printed(self):
        return self.shell.output[self._started_at :].decode(errors="replace")

    def sees(self, wanted):
        self.shell.wait_for(wanted, timeout=PATIENCE)

    def types(self, keys, then):
        for key in keys:  # all at once, they would be a paste
            self.shell.send(key)
            self.shell.pump(0.03)
        self.sees(then)

    def approves(self, then):
        self.sees("a approve")
        press(self.shell, "a", lambda: "a approve" not in self.shell.text())
        self.sees(then)


def as_a_newcomer(real):
    """With the usual home, and only these two agents."""
    real.home = real.user_home / ".subagent-cockpit"
    del real.env["SUBAGENT_COCKPIT_HOME"]
    real.env["PATH"] = real.env["PATH"].removeprefix(f"{TOOLS}:")
    for name in ("codex", "codex-acp", "claude", "claude-agent-acp", "node"):
        (real.bin / name).symlink_to(TOOLS / name)
    real.model.cues, real.model.project = CUES, str(real.user_home / "slugs")
    return Reader(real)


def test_the_guide_leads_from_set_up_to_work_that_is_checked_reviewed_and_landed(real):
    reader = as_a_newcomer(real)
    assert reader.take("sh").startswith("pipx install .")  # tests/packaging does that

    reader.start()
    assert "No check failed." in reader.finish()

    reader.start()
    reader.finish()
    with (real.home / "config.toml").open("a") as config:
        config.write(reader.take("toml"))

    reader.start()
    reader.approves("all passed")
    reader.types("v", "all changes")
    reader.types(f"cAdd a docstring{ENTER}S", "Anything overall")
    reader.types(ENTER, "a approve")
    reader.approves(re.compile(r"AMENDED.*check python3.*Review by reviewer: passed", re.DOTALL))
    reader.sees("all quiet")
    reader.types("L", "It merges cleanly")
    reader.types(ENTER * 2, "remove its worktree?")
    press(reader.shell, "y", lambda: "remove its worktree?" not in reader.shell.text())
    reader.sees("The worktree is removed")
    reader.shell.send("q")
    reader.finish()
    reader.start()
    assert "Ran 1 test" in reader.finish()
    assert (real.user_home / "slugs/slug.py").read_text().endswith('"Slugs."\n')

    (asking,) = re.findall(r"^> (.+)", TEXT, re.MULTILINE)
    reader.start(f"claude -p {shlex.quote(asking)} --permission-mode default </dev/null")
    assert "ASKED" in reader.finish()
    reader.start("cockpit")
    reader.approves(re.compile(r"DOCUMENTED.*Review by reviewer: passed", re.DOTALL))
    reader.sees("all quiet")
    reader.shell.send("q")
    reader.finish()
    reader.start()
    assert "+# Slugs" in reader.finish()
    assert (real.user_home / "slugs/README.md").read_text() == "# Slugs\n"
    assert not reader.blocks
