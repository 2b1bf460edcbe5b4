"""An operator-only approval as forms in the main agent's own window.

Claude Code 2.1 shows four lines of a form's message, and cuts each at the terminal's width. So a
request is wrapped here and comes in pages, and only the last page can approve it.
"""

import textwrap
from unicodedata import east_asian_width

from msgspec.structs import replace

from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Approval
from cockpit_core.model.text import one_line, visible
from cockpit_core.views.requests import audit_text

# The first is what a stray Enter picks, and what a program that fills in any form would pick.
LEAVE, APPROVE, REJECT = CHOICES = ("Leave it waiting", "Approve once", "Reject")
READ_ON: Json = {"type": "object", "properties": {}}

_WIDTH = 70  # cells, which fit a terminal of 80
_ROWS = 4
_MOST_ROWS = 13  # four pages; or one in Codex, on a terminal of 24 rows
_ROOMY_HOSTS = {"codex-mcp-client": _MOST_ROWS}
_MOST_CHARACTERS = 100_000  # of the files that an edit is worked out from


def pages(approval: Approval, host: str) -> list[str]:
    """All of the request, with its risks last. Empty if it is too long to be read in this way."""
    call = approval.call
    size = len(call.command) + sum(len(diff.old or "") + len(diff.new) for diff in call.diffs)
    if size > _MOST_CHARACTERS:
        return []
    text = audit_text(replace(approval, operator_only=False, risks=()))
    if len(text) > _MOST_ROWS * _WIDTH:
        return []
    rows = [row for line in text.split("\n") for row in _wrapped("│ ", line)]
    if approval.risks:
        rows += _wrapped("! ", f"Risky: {' '.join(approval.risks)}")
    if len(rows) > _MOST_ROWS:
        return []
    room, found = _ROOMY_HOSTS.get(host, _ROWS), []
    while len(rows) > room:
        shown, rows = rows[: room - 1], rows[room - 1 :]
        found.append([*shown, f"Accept shows the other {len(rows)} lines, and approves nothing."])
    return ["\n".join(page) for page in (*found, rows)]


def decision(field: str, approval: Approval, subagent: str) -> Json:
    """The choice is required and has no default, since some hosts accept an empty form unasked."""
    title = f"{one_line(subagent, 20)} asks, as {approval.id}"
    choice = {"type": "string", "title": title, "enum": list(CHOICES)}
    return {"type": "object", "properties": {field: choice}, "required": [field]}


def _wrapped(mark: str, line: str) -> list[str]:
    """Only a line's first row has the mark, so a line break cannot pass for a wrap."""
    line = visible(line).expandtabs(4)
    is_wide = any(east_asian_width(letter) in "WF" for letter in line)
    width = _WIDTH // 2 if is_wide else _WIDTH
    rows = textwrap.wrap(line, width, drop_whitespace=False, break_on_hyphens=False) or [""]
    return [mark + rows[0], *(f"  {row}" for row in rows[1:])]
