"""Searching one session or all of them, and filtering the list."""

from rich.text import Text
from textual.content import Content

from cockpit_core.model.commands import Search
from cockpit_core.model.results import Hit
from cockpit_core.model.text import one_line
from cockpit_core.views import figures
from cockpit_tui.actions.base import Actions
from cockpit_tui.mirror import placed_name
from cockpit_tui.screens.fields import TextField
from cockpit_tui.screens.form import Form
from cockpit_tui.screens.picker import Picker, Row, heading

_MOST_HITS = 200


class Finding(Actions):
    _last_text = ""
    _last_hit: Hit | None = None

    async def action_search(self) -> None:
        main = self.main
        self.session()
        field = TextField("")
        exits = {"tab": "in all sessions"}
        form = Form("Search", {"text": field}, verb="search", exits=exits, classes="line")
        values = await self.cockpit.ask(form)
        text = field.editor.text.strip()
        if form.exit_key:
            await self.action_search_all(text)
        elif values and text:
            view = main.view
            main.go_to(view)
            found = await view.find(text)
            main.searched = text if found else ""
            if found:
                self.cockpit.say(f"Found in {figures.plural(found, 'place')}.")
            else:
                key = self.cockpit.keymap.key("search_all")
                self.cockpit.say(f"Not found here. {key} searches all sessions.", "warning")

    async def action_search_all(self, text: str = "") -> None:
        cockpit, main = self.cockpit, self.main
        if not text:
            field = TextField("")
            field.editor.placeholder = Content(self._last_text)  # Enter alone searches for it again
            form = Form("Search all sessions", {"text": field}, verb="search", classes="line")
            if not (values := await cockpit.ask(form)) or not (
                text := values["text"] or self._last_text
            ):
                return
        self._last_text = text
        hits = await cockpit.link.call(Search(text, limit=_MOST_HITS))
        number = f"{len(hits)}{' and more' if any(hit.more for hit in hits) else ''}"
        sessions = figures.plural(len({hit.session for hit in hits}), "session")
        picker = Picker(
            f"{number} found for {text}" + (f", in {sessions}" if hits else ""),
            self._hit_rows(hits, text),
            verb="go there",
            start=self._last_hit,
            empty="No stored session holds that.",
            classes="wide",
        )
        if (hit := await cockpit.ask(picker)) and hit.session in cockpit.mirror.sessions:
            self._last_hit = hit
            main.reveal(hit.session)
            main.go_to(main.conversation)
            if hit.kind != "title":
                main.searched = text
                main.conversation.jump_to(hit.position, text)

    async def action_next_match(self) -> None:
        if self._searching():
            await self.main.view.action_next_match()

    async def action_previous_match(self) -> None:
        if self._searching():
            await self.main.view.action_previous_match()

    async def action_filter(self) -> None:
        main = self.main
        field = TextField("", main.sessions.filter)

        def show(text: str) -> None:
            main.sessions.filter = text.strip()
            main.sessions.regroup()
            if (key := main.sessions.step(main.session, 0)) is not None:
                main.select(key)
            main.update()

        main.go_to(main.sessions)
        form = Form(
            "Filter by name, subagent, project, branch or state",
            {"text": field},
            verb="keep",
            on_change=lambda: show(field.editor.text),
            classes="line",
        )
        if not await self.cockpit.ask(form):
            show("")

    def _searching(self) -> bool:
        if not self.main.searched:
            self.cockpit.say(f"Search first, with {self.cockpit.keymap.key('search')}.")
        return bool(self.main.searched)

    def _hit_rows(self, hits: list[Hit], text: str) -> list[Row[Hit]]:
        look, rows, last = self.look, [], None
        for hit in hits:
            if (session := self.cockpit.mirror.sessions.get(hit.session)) is None:
                continue
            if hit.session != last:
                more = " · only the latest here" if hit.more else ""
                rows.append(heading(placed_name(session, 40) + more, look.secondary))
            last, excerpt = hit.session, one_line(hit.excerpt, 400)
            start = max(0, excerpt.lower().find(text.lower()) - 20)
            line = Text(f"  {'…' if start else ''}{excerpt[start:]}", look.text)
            line.highlight_words([text], look.match, case_sensitive=False)
            rows.append(Row(hit, line, Text(one_line(hit.kind), look.muted)))
        return rows
