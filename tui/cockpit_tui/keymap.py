"""The one table of actions, which feeds the keys, the footer, help, the palette and the docs."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

DECIDE, SESSION, WORK, VIEW, MOVE, COMPOSER, GENERAL = GROUPS = (
    "Decide",
    "Session",
    "Tasks and landing",
    "View",
    "Move",
    "Composer",
    "Cockpit",
)


@dataclass(frozen=True)
class Action:
    group: str
    name: str
    keys: tuple[str, ...]
    title: str
    acts: bool = False  # it changes something, so the palette lists it later

    @property
    def guarded(self) -> bool:
        """Whether its key counts only when it stands alone."""
        return self.group == DECIDE


def _group(group: str, *rows: tuple[str, str, str], acts: bool = False) -> list[Action]:
    return [Action(group, name, tuple(keys.split()), title, acts) for name, keys, title in rows]


ACTIONS = (
    *_group(
        MOVE,
        ("next", "n", "Go to the next thing that needs you"),
        ("down", "j down", "Move down"),
        ("up", "k up", "Move up"),
        ("page_down", "pagedown ctrl+d", "Scroll a page down"),
        ("page_up", "pageup ctrl+u", "Scroll a page up"),
        ("top", "g home", "Go to the top"),
        ("bottom", "G end", "Go to the end, and follow it"),
        ("left", "left", "Fold the group, or go to the sessions"),
        ("right", "right", "Unfold the group, or go to the conversation"),
        ("next_pane", "tab", "Go to the next pane"),
        ("previous_pane", "shift+tab", "Go to the previous pane"),
        ("next_session", "]", "Select the next session, from any pane"),
        ("previous_session", "[", "Select the previous session, from any pane"),
        ("expand", "enter", "Expand; never approves"),
        ("back", "escape", "Go back, and clear the search, filter and notices"),
    ),
    *_group(
        DECIDE,
        ("approve", "a", "Approve once"),
        ("allow", "A", "Allow for the session"),
        ("widen", "w", "Always allow: save a rule, or widen one for the session"),
        ("together", "t", "Decide the identical requests together"),
        ("reject", "r", "Reject, or decline a question"),
        ("reject_with_reason", "R", "Reject and say why"),
        ("choices", "o", "Open the agent's other choices, or a question's form"),
        ("cancel", "x", "Cancel the turn; again to force"),
        acts=True,
    ),
    *_group(
        VIEW,
        ("conversation", "1", "Show the conversation"),
        ("tools", "2", "Show the tool calls"),
        ("plan", "3", "Show the plan"),
        ("changes", "4", "Show the changed files"),
        ("log", "5", "Show the protocol log"),
        ("details", "6", "Show the session's details"),
        ("search", "/", "Search this session"),
        ("search_all", "S", "Search all stored sessions"),
        ("next_match", ".", "Go to the next match"),
        ("previous_match", ",", "Go to the previous match"),
        ("copy", "y", "Copy the message, code, command or diff"),
        ("copy_as", "Y", "Copy all of it, or copy another way"),
        ("filter", "F", "Filter the sessions"),
        ("regroup", "B", "Group the sessions by subagent, project, state or caller"),
        ("closed", "z", "Show or hide closed sessions"),
    ),
    *_group(
        WORK,
        ("review", "v", "Review the diff, and comment on its lines"),
        ("digest", "D", "Show the digest: a line for each task"),
        ("compare", "=", "Compare the sessions of a race"),
    ),
    *_group(
        SESSION,
        ("create", "c", "Start a new session"),
        ("write", "i", "Write to the session"),
        ("settings", "m", "Change model, effort and mode"),
        ("forward", "f", "Forward the last reply or the diff"),
        ("send_back", "b", "Send the answer back to the session that forwarded"),
        ("unqueue", "u", "Take the queued prompts back into the draft"),
        ("shell", "!", "Open a shell in the session's directory"),
        ("rename", "N", "Rename the session"),
        ("hold", "h", "Hold the session, so that it outlives its caller"),
        ("handover", "H", "Hand the session over to another subagent"),
        ("resume", "E", "Resume the session in its vendor's own program"),
        ("fork", "O", "Fork its context and files into a new worktree"),
        ("adopt", "", "Adopt a session that was started outside the cockpit"),
        ("take_approvals", "", "Take the session's approvals, or give them back"),
        ("close", "", "Close the session"),
        ("revive", "", "Revive the session"),
        ("delete", "", "Delete the session"),
        acts=True,
    ),
    *_group(
        WORK,
        ("check", "C", "Run the check and the reviews now"),
        ("merge", "L", "Land the work: merge, squash or open a pull request"),
        ("feedback", "P", "Send the pull request's failing checks and new comments"),
        ("undo", "U", "Undo the last turn's changes to files"),
        ("keep", "K", "Keep this session of a race, and delete the others"),
        ("queue", "Q", "Queue a list of tasks"),
        ("earlier", "<", "Move the waiting task up the queue"),
        ("later", ">", "Move the waiting task down the queue"),
        ("first", "^", "Move it to the front, or end its wait for a usage limit"),
        ("terms", "", "Set the session's check, reviewers and budget"),
        ("bring", "", "Bring ignored files, such as .env, into its worktree"),
        acts=True,
    ),
    *_group(
        COMPOSER,
        ("send", "enter", "Send"),
        ("newline", "ctrl+j", "Add a line"),
        ("editor", "ctrl+g", "Edit the draft in $EDITOR"),
        ("complete", "tab", "Take the completion, or leave"),
        ("leave", "escape ctrl+c", "Leave, keeping the draft"),
        ("older", "up", "Recall an earlier prompt, from the first line"),
        ("newer", "down", "Recall a later prompt, from the last line"),
        ("recall", "ctrl+r", "Search earlier prompts"),
        ("clear", "ctrl+x", "Clear the draft"),
        ("paste_image", "ctrl+v", "Attach the image on the clipboard"),
        ("unfold", "ctrl+o", "Unfold the long pastes"),
        ("mode", "shift+tab", "Change to the next mode"),
        acts=True,
    ),
    *_group(
        GENERAL,
        ("palette", ": ctrl+p", "Open the command palette"),
        ("help", "?", "Show the keys"),
        ("theme", "T", "Pick a theme"),
        ("rules", "", "List and revoke rules"),
        ("suggest", "", "Suggest rules from what you have approved"),
        ("audit", "", "Show the audit of decisions"),
        ("router", "", "Show the router's MCP servers"),
        ("spend", "$", "Show the spend: tokens and cost"),
        ("redraw", "ctrl+l", "Redraw the screen"),
        ("suspend", "ctrl+z", "Suspend to the shell"),
        ("detach", "q ctrl+c", "Detach (quit); the agents keep running"),
    ),
)

# The keys of these give way to the user's own instead of being an error.
_GIVE_WAY = (
    *("review", "digest", "compare", "regroup", "queue", "undo", "check", "merge", "feedback"),
    *("keep", "shell", "handover", "earlier", "later", "first", "together", "resume", "fork"),
    *("recall", "clear", "paste_image", "unfold", "mode"),
)
_LABELS = {
    "enter": "Enter",
    "escape": "Esc",
    "tab": "Tab",
    "shift+tab": "shift+Tab",
    "space": "Space",
    "pageup": "PgUp",
    "pagedown": "PgDn",
    "home": "Home",
    "end": "End",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
}
_NAMED = re.compile(
    r"enter|escape|(shift\+)?tab|space|backspace|ctrl\+[a-z]|f([1-9]|1[0-2])"
    r"|(ctrl\+)?(shift\+)?(up|down|left|right|home|end|pageup|pagedown|insert|delete)"
)
# A terminal sends these pairs as one and the same byte.
_SAME_BYTE = {"ctrl+h": "backspace", "ctrl+i": "tab", "ctrl+m": "enter", "esc": "escape"}


class KeymapError(ValueError):
    pass


def label(key: str) -> str:
    return _LABELS.get(key, key)


class Keymap:
    def __init__(self, rebound: Mapping[str, Sequence[str]] | None = None) -> None:
        """`rebound` is the config's [keys] table: each entry replaces that action's keys."""
        self.actions = {action.name: action for action in ACTIONS}
        for name, keys in (rebound or {}).items():
            action = self._named(name)
            self.actions[name] = replace(action, keys=tuple(_checked(action, key) for key in keys))
        chosen = [self.actions[name] for name in rebound or ()]
        taken = {(each.group == COMPOSER, key) for each in chosen for key in each.keys}
        for action in (each for each in ACTIONS if each.name in _GIVE_WAY):
            if action.name not in (rebound or ()):
                free = tuple(
                    key for key in action.keys if (action.group == COMPOSER, key) not in taken
                )
                self.actions[action.name] = replace(action, keys=free)
        self._by_key: dict[tuple[bool, str], Action] = {}
        for action in self.actions.values():
            for key in action.keys:
                other = self._by_key.setdefault((action.group == COMPOSER, key), action)
                if other is not action:
                    raise KeymapError(
                        f'[keys]: "{key}" is bound to both {other.name} and {action.name}. '
                        "Give one of them another key, or [] for none."
                    )

    def find(self, key: str, *, writing: bool = False) -> Action | None:
        return self._by_key.get((writing, key))

    def key(self, name: str) -> str:
        """The key to show for an action; for one that has none, the palette's."""
        keys = self.actions[name].keys or self.actions["palette"].keys
        return label(keys[0]) if keys else ""

    def _named(self, name: str) -> Action:
        if name not in self.actions:
            near = difflib.get_close_matches(name, self.actions, 1)
            advice = f"Did you mean {near[0]}?" if near else "Help (?) lists the names."
            raise KeymapError(f'[keys]: there is no action "{name}". {advice}')
        return self.actions[name]


def _checked(action: Action, key: str) -> str:
    key = "space" if key == " " else key if len(key) == 1 else key.lower()
    key = _SAME_BYTE.get(key, key)
    character = len(key) == 1 and key.isprintable()
    where = f'[keys] {action.name}: "{key}"'
    if not character and not _NAMED.fullmatch(key):
        raise KeymapError(f"{where} is not a key. Use a character, or a name like ctrl+e or f2.")
    if action.guarded and key == "enter":
        raise KeymapError(f"{where} never decides. Choose another key.")
    if action.group == COMPOSER and (character or key == "space"):
        raise KeymapError(f"{where} is needed for typing. Use a key like ctrl+e or f2.")
    return key
