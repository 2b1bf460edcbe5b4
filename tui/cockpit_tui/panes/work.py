"""The side pane that says where a session works, what has come of it, and what guards it."""

from rich.text import Text

from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import exact_line, one_line
from cockpit_core.views import checks
from cockpit_tui.panes.canvas import flowed, hint
from cockpit_tui.panes.captions import guard_words
from cockpit_tui.panes.selection import Pane
from cockpit_tui.panes.session_rows import painted_marks
from cockpit_tui.render import rows

_MOST_FILES = 4


class WorkPane(Pane):
    _drawn: tuple[object, list[Text]] = (None, [])

    def draw(self, width: int) -> list[Text]:
        session = self.selection().session
        if self._drawn[0] != (stamp := (session, width, self.look)):
            self._drawn = stamp, self._lines_for(session, width) if session else [Text()]
        return self._drawn[1]

    def _lines_for(self, session: SessionSummary, width: int) -> list[Text]:
        look, verdicts = self.look, session.verdicts
        said = checks.word(verdicts)
        lines = flowed((m for m in painted_marks(session, look) if m.plain != said), width, gap=1)
        paths = (session.last_turn and session.last_turn.changed_files) or ()
        lines += [
            Text(rows.fit_end(exact_line(path), width), look.text) for path in paths[:_MOST_FILES]
        ]
        if paths[_MOST_FILES:]:
            lines.append(Text(f"and {len(paths) - _MOST_FILES} more in its last turn", look.muted))
        named = [(verdicts.check.command, verdicts.check.status)] if verdicts.check else []
        for name, status in (*named, *((each.subagent, each.status) for each in verdicts.reviews)):
            word = (
                "due" if status == "stale" and (session.busy or not session.last_turn) else status
            )
            style = look.muted if word == "due" else look.tones[checks.TONES[status]]
            lines.append(Text.assemble((word, style), " ", (one_line(name), look.text)))
        if session.port:
            lines.append(Text(f"port {session.port}", look.muted))
        lines += flowed(self._keys(session), width)
        if guard := guard_words(session):
            lines += [Text()] if lines else []
            lines += self.wrapped(Text(guard, look.muted), width)
        return lines or [Text("Nothing yet.", look.muted)]

    def _keys(self, session: SessionSummary) -> list[Text]:
        keymap, pull = self.sources.keymap, session.pull_request
        offers = (
            (bool(session.work and session.work.files) and not session.cleared, "review", "review"),
            (session.unmerged and not (session.busy or session.cleared), "merge", "land"),
            (bool(pull and (pull.failing or pull.new_comments)), "feedback", "feedback"),
            (bool(session.task and session.task.race), "compare", "compare"),
        )
        return [
            hint(self.look, keymap.key(name), words, name)
            for offered, name, words in offers
            if offered
        ]
