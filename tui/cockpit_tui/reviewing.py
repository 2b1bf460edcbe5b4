"""Where the operator stands in the review of one session: the file, the line and the range."""

from cockpit_core.model.review import Comment, Lines, ReviewFile, ReviewSheet
from cockpit_tui.render.numbered import NumberedDiff


class Reviewing:
    def __init__(self, sheet: ReviewSheet) -> None:
        self.files: list[ReviewFile] = []
        self.index = self.cursor = self.top = 0
        self.anchor: int | None = None  # the other end of a range
        self.beside = True  # where there is room
        self.whole: set[str] = set()  # paths whose patch has been asked for by itself
        self._room = False
        self._diff: NumberedDiff | None = None
        self._placed: tuple[object, dict[int, list[Comment]]] = (None, {})
        self.take(sheet)
        self.go_to_file(next((n for n, each in enumerate(self.files) if not each.viewed), 0))

    @property
    def file(self) -> ReviewFile | None:
        return self.files[self.index] if self.files else None

    @property
    def diff(self) -> NumberedDiff | None:
        if self._diff is None and self.file:
            self._diff = NumberedDiff(self.file.change, self.beside and self._room)
            self.cursor = max(0, min(self.cursor, len(self._diff.stops) - 1))
        return self._diff

    @property
    def span(self) -> tuple[int, int]:
        other = self.cursor if self.anchor is None else self.anchor
        return min(self.cursor, other), max(self.cursor, other)

    @property
    def lines(self) -> Lines:
        return self.diff.lines(*self.span) if self.diff else Lines()

    @property
    def placed(self) -> dict[int, list[Comment]]:
        """This file's comments, by the stop under which each stands."""
        if (diff := self.diff) and self._placed[0] != (diff, self.comments):
            self._placed = (diff, self.comments), {}
            for comment in (each for each in self.comments if each.path == diff.change.path):
                self._placed[1].setdefault(diff.place_of(comment), []).append(comment)
        return self._placed[1] if diff else {}

    def take(self, sheet: ReviewSheet) -> None:
        """The cursor stays in the same file, if that is still listed."""
        before = self.file and self.file.change.path
        self.sheet, self.files, self.comments = sheet, list(sheet.files), sheet.comments
        self.whole, self.anchor, self._diff = set(), None, None
        paths = [each.change.path for each in self.files]
        if before in paths:
            self.index = paths.index(before)
        else:
            self.go_to_file(self.index)

    def replace_file(self, file: ReviewFile) -> None:
        if self.files[self.index].change != file.change:
            self._diff = None
        self.files[self.index] = file

    def lay_out(self, *, room: bool, beside: bool) -> None:
        """The cursor stays on its line when the two sides come together or part."""
        if (room, beside) == (self._room, self.beside):
            return
        stop = self._diff.stops[self.cursor] if self._diff and self._diff.stops else None
        self._room, self.beside, self._diff, self.anchor = room, beside, None, None
        if stop and self.diff:
            side = "new" if stop.new else "old"
            numbers = [getattr(each, side) for each in self.diff.stops]
            self.cursor = numbers.index(getattr(stop, side))

    def toggle_sides(self) -> None:
        self.lay_out(room=self._room, beside=not self.beside)

    def go_to_file(self, index: int) -> None:
        self.index = max(0, min(index, len(self.files) - 1))
        self._diff, self.anchor, self.cursor, self.top = None, None, 0, 0
        stops = self.diff.stops if self.diff else []
        self.cursor = next((n for n, stop in enumerate(stops) if stop.sign != " "), 0)

    def move(self, by: int) -> None:
        last = len(self.diff.stops) - 1 if self.diff else 0
        self.cursor = max(0, min(self.cursor + by, last))
