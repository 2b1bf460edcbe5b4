"""What `?` shows: the everyday keys on one screen, and below them every action and sign."""

import textwrap
from itertools import zip_longest

from rich.style import Style
from rich.text import Text

from cockpit_tui.keymap import GROUPS, Action, Keymap, label
from cockpit_tui.panes.session_rows import LEGEND
from cockpit_tui.render.look import Look
from cockpit_tui.screens.picker import Row, heading

# A column for each job, with an action's name and its word in the footer. They fit 80 by 24.
_EVERYDAY = {
    "Decide": {
        "approve": "approve",
        "allow": "allow",
        "widen": "always allow",
        "reject": "reject",
        "reject_with_reason": "say why not",
        "choices": "other choices",
        "cancel": "cancel",
    },
    "Session": {
        "create": "new",
        "write": "write",
        "settings": "model",
        "forward": "forward",
        "shell": "shell",
        "rename": "rename",
        "fork": "fork",
    },
    "Tasks": {
        "review": "review",
        "check": "check",
        "merge": "land",
        "undo": "undo",
        "queue": "queue",
        "digest": "digest",
        "compare": "compare",
    },
    "Move": {
        "next": "next request",
        "down": "down",
        "up": "up",
        "next_pane": "next pane",
        "expand": "expand",
        "back": "back",
    },
    "Show": {name: name for name in ("conversation", "tools", "plan", "changes", "log", "details")},
    "Find": {
        "search": "search",
        "search_all": "search all",
        "filter": "filter",
        "regroup": "regroup",
        "closed": "closed ones",
        "copy": "copy",
    },
    "Cockpit": {"palette": "all commands", "spend": "spend", "theme": "theme", "detach": "detach"},
}
_MARGINS = 8  # columns that the dialog takes
_WIDEST = 92  # columns inside it


def help_rows(keymap: Keymap, look: Look, width: int) -> list[Row[object]]:
    rows = _at_a_glance(keymap, look, min(width - _MARGINS, _WIDEST))
    for group in GROUPS:
        actions = [action for action in keymap.actions.values() if action.group == group]
        alone = ": each key counts only when pressed on its own" if actions[0].guarded else ""
        rows += [Row(None, Text()), heading(group + alone, look.secondary)]
        for action in actions:
            name = Text(action.name, look.muted) if width >= 100 else None
            keys = keys_of(action, look, 2) or Text.assemble(("palette", look.muted))
            rows += _explained(keys, action.title, name, width)
    rows += [Row(None, Text()), heading("Signs", look.secondary)]
    for sign, words in LEGEND:
        rows += _explained(Text(sign, look.strong), words, None, width)
    return rows


def keys_of(action: Action, look: Look, most: int) -> Text:
    keys = " ".join(label(key) for key in action.keys[:most])
    return Text.assemble((keys, look.primary + Style(bold=True)))


def _at_a_glance(keymap: Keymap, look: Look, width: int) -> list[Row[object]]:
    columns = [_column(title, words, keymap, look) for title, words in _EVERYDAY.items()]
    widest = max(cell.cell_len for column in columns for cell in column) + 1
    abreast = max(1, min(4, width // widest))
    rows: list[Row[object]] = []
    for start in range(0, len(columns), abreast):
        rows += [Row(None, Text())] if start else []
        for cells in zip_longest(*columns[start : start + abreast]):
            line = Text()
            for index, cell in enumerate(cells):
                line.pad_right(index * (width // abreast) - line.cell_len)
                line.append(cell or "")
            rows.append(Row(None, line))
    return rows


def _column(title: str, words: dict[str, str], keymap: Keymap, look: Look) -> list[Text]:
    keys = {name: keys_of(keymap.actions[name], look, 1) for name in words}
    cells = (Text.assemble(key, " ", words[name]) for name, key in keys.items() if key)
    return [heading(title, look.secondary).text, *cells]


def _explained(keys: Text, words: str, aside: Text | None, width: int) -> list[Row[object]]:
    keys.truncate(12, pad=True)
    first, *rest = textwrap.wrap(words, max(20, width - 22))
    rows: list[Row[object]] = [Row(None, Text.assemble("  ", keys, " ", first), aside)]
    return rows + [Row(None, Text(" " * 15 + line)) for line in rest]
