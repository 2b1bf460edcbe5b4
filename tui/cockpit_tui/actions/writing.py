"""Writing to a session: typing, completing, recalling, editing outside, and sending."""

import os
import shlex
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from cockpit_core.model import bodies
from cockpit_core.model.commands import History, Open, Prompt, Unqueue
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Kind
from cockpit_core.model.sessions import SessionSummary
from cockpit_tui import completion
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.creating import Creating
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.drafts import draft_name

_RECALLED = 100


class Writing(Actions):
    def __init__(self, cockpit: Cockpit, creating: Creating) -> None:
        super().__init__(cockpit)
        self._creating = creating
        self._sent: list[str] = []
        self._history: list[str] = []  # while recalling: the draft, then prompts, newest first
        self._back = 0

    def action_write(self) -> None:
        self._history = []
        self.main.go_to(self.main.composer)

    def action_leave(self) -> None:
        self._history = []
        self.main.stop_writing()

    def action_newline(self) -> None:
        self.main.composer.type("\n")
        self._edited()

    async def edit(self, key: str) -> None:
        await self.main.composer.key(key)
        self._edited()

    def paste(self, text: str) -> None:
        """Wherever the focus is, a paste becomes part of the draft."""
        self.main.go_to(self.main.composer)
        self.main.composer.type(text)
        self._edited()

    def action_complete(self) -> None:
        completions = self.main.completions
        if not completions.offers:
            self.action_leave()
            return
        self.main.composer.replace_word(completions.offers[completions.index].text)
        self._edited()

    async def action_older(self) -> None:
        composer = self.main.composer
        if self.main.completions.offers:
            self.main.completions.move(-1)
        elif not self._history and not composer.navigator.is_first_wrapped_line(
            composer.cursor_location
        ):
            composer.action_cursor_up()
        else:
            if not self._history:
                self._history, self._back = [composer.text, *await self._earlier()], 0
            self._recall(1)

    def action_newer(self) -> None:
        if self.main.completions.offers:
            self.main.completions.move(1)
        elif self._history:
            self._recall(-1)
        else:
            self.main.composer.action_cursor_down()

    def action_send(self) -> None:
        composer, session = self.main.composer, self.main.session
        text, draft = composer.text, composer.draft
        if not text.strip():
            return
        first, *rest = text.split(maxsplit=1)
        if first.startswith("@") and first[1:] in self._creating.subagents:
            cwd = self._creating.directory()
            work = self._creating.open(Open(first[1:], cwd, text="".join(rest) or None, wait=False))
        elif session:
            work = self._prompt(session, text)
        else:
            names = ", ".join(f"@{name}" for name in self._creating.subagents)
            message = f"Begin with the subagent that should do it: {names or 'none is set up'}."
            raise CockpitError(Code.SESSION_NOT_FOUND, message)

        async def send() -> None:
            try:
                with self.cockpit.drafts.held(draft, text):
                    await work
            except CockpitError:
                deleted = session and session.key not in self.cockpit.mirror.sessions
                if session and not deleted and not composer.text:
                    self.main.select(session.key)
                composer.give_back(composer.draft if deleted else draft, text)
                raise

        self._sent = [*self._sent[-_RECALLED:], text]
        composer.put("")
        self._edited()
        self.main.show_conversation()
        self.main.conversation.action_bottom()
        self.cockpit.spawn(send())

    async def action_unqueue(self) -> None:
        session = self.session()
        if texts := await self.cockpit.link.call(Unqueue(session.ref)):
            self.main.composer.give_back(draft_name(session), "\n".join(texts))
            self.action_write()
        else:
            self.cockpit.say("Nothing is queued.")

    def action_editor(self) -> None:
        composer, env = self.main.composer, self.cockpit.env
        editor = env.get("VISUAL") or env.get("EDITOR") or "vi"
        try:
            with tempfile.TemporaryDirectory(
                prefix="editing-", dir=self.cockpit.link.home
            ) as folder:
                path = Path(folder, "prompt.md")
                path.write_text(composer.text, encoding="utf-8")
                with self.cockpit.lend_terminal():
                    code = subprocess.call(
                        f"{editor} {shlex.quote(str(path))}", shell=True, env=env
                    )
                text = path.read_text(encoding="utf-8", errors="replace")
        except OSError as error:
            self.cockpit.say(f"Cannot edit the draft outside: {error.strerror}.", "error")
            return
        if code:
            what = "was not found" if code == 127 else f"exited with {code}"
            message = f"{editor} {what}, so the draft is as it was. $EDITOR names the editor."
            self.cockpit.say(message, "error")
        else:
            composer.put(text.removesuffix("\n"))
            self._edited()

    async def _prompt(self, session: SessionSummary, text: str) -> None:
        result = await self.cockpit.link.call(Prompt(session.ref, text, wait=False))
        if result.queued:
            key = self.cockpit.keymap.key("unqueue")
            self.cockpit.say(
                f"Queued until the turn ends. Outside the composer, {key} takes it back."
            )
        elif result.sent is False:
            raise CockpitError(Code.INVALID_STATE, "That was not sent. It is back in the draft.")

    def _edited(self) -> None:
        main = self.main
        self._history = []
        main.composer.keep()
        word, first = main.composer.word()
        offers = completion.offers(
            word,
            first=first,
            cwd=main.session.cwd if main.session else os.curdir,
            commands=main.detail.commands if main.detail else (),
            subagents=self._creating.subagents.values(),
        )
        main.completions.offer(offers)

    async def _earlier(self) -> list[str]:
        """This session's prompts, then what was sent to others from here."""
        texts = []
        if session := self.main.session:
            query = History(session.ref, kinds=(Kind.PROMPT,), limit=_RECALLED, newest=True)
            with suppress(CockpitError):
                items = (await self.cockpit.link.call(query)).items
                sent = (body for item in items if isinstance(body := item.body, bodies.Prompt))
                texts = [prompt.text for prompt in sent if prompt.origin != "rule"]
        return list(dict.fromkeys([*reversed(texts), *reversed(self._sent)]))

    def _recall(self, by: int) -> None:
        # The draft on disk stays as it is until a recalled prompt is edited or sent.
        self._back = max(0, min(self._back + by, len(self._history) - 1))
        self.main.composer.put(self._history[self._back])
        if self._back == 0:
            self._history = []
