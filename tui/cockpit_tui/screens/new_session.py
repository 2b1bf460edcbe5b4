"""The form that starts a session. A further choice is one more entry in its `fields`."""

from collections.abc import Callable, Mapping, Sequence

from cockpit_core.model.commands import Open
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import SubagentInfo
from cockpit_core.model.sessions import SessionDetail
from cockpit_core.views.settings import option_of
from cockpit_tui.drafts import FIRST_PROMPT, Drafts
from cockpit_tui.screens.choices import Alternative, ManyField, SeveralField
from cockpit_tui.screens.fields import DirectoryField, Field, TextField
from cockpit_tui.screens.form import Form, Values
from cockpit_tui.screens.line_field import LineField

_WAYS = (
    Alternative("own", "Work on a branch of its own, to land later"),
    Alternative("other", "Start that from another branch than the current one"),
)


class NewSession(Form):
    def __init__(
        self,
        subagents: Mapping[str, SubagentInfo],
        who_and_where: tuple[SeveralField, DirectoryField],
        drafts: Drafts,
        on_subagent: Callable[[str], None],
        refused: Open | None,  # the last one, if it did not start
    ) -> None:
        self._subagents, self._drafts, self._on_subagent = subagents, drafts, on_subagent
        self._subagent, directory = who_and_where
        self._chosen: Sequence[str] = ()
        self._worktree = ManyField("Worktree", _WAYS)
        self._prompt = TextField(
            "First prompt", drafts.read(FIRST_PROMPT), lines=True, note="optional"
        )
        self._prompt.sends = True
        before = refused or Open("", "")
        self._settings = {
            "model": LineField("Model", before.model or "", unset="the subagent's own"),
            "mode": LineField("Mode", before.mode or "", unset="the subagent's own"),
        }
        fields: dict[str, Field] = {
            "subagent": self._subagent,
            "cwd": directory,
            "worktree": self._worktree,
            "text": self._prompt,
            "title": LineField("Title", before.title or "", unset="the agent's, or the prompt"),
            **self._settings,
        }
        super().__init__(
            "New session",
            fields,
            verb="create",
            exits={"ctrl+o": "adopt one"},
            on_change=self._follow,
            submit=_check,
        )
        self._follow()

    def offer(self, subagent: str, detail: SessionDetail) -> None:
        """List the models and modes that an earlier session of that subagent had."""
        if self._chosen == (subagent,):
            for name, field in self._settings.items():
                option = option_of(detail, name)
                field.offer([choice.value for choice in option.options] if option else ())

    def _follow(self) -> None:
        if self._chosen != (chosen := self._subagent.value()):
            for field in self._settings.values():
                field.offer(())
                if self._chosen and field.editor.text:  # it was meant for another agent
                    field.restore("")
            self._chosen = chosen
            own = len(chosen) > 1 or self._subagents[chosen[0]].worktree
            self._worktree.tick({0} if own else set())
            self._on_subagent(chosen[0])
        if self._prompt.active:
            self._drafts.write(FIRST_PROMPT, self._prompt.editor.text)


def opening_of(values: Values) -> Open:
    first, *rivals = values["subagent"]
    return Open(
        first,
        values["cwd"],
        text=values["text"] or None,
        title=values["title"] or None,
        model=values["model"] or None,
        mode=values["mode"] or None,
        worktree=bool(rivals or values["worktree"]),
        wait=False,
    )


async def _check(values: Values) -> None:
    if len(values["subagent"]) > 1 and not values["text"]:
        raise CockpitError(Code.INVALID_OPTION, "A race needs a prompt.")
