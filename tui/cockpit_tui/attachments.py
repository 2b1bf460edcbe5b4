"""Long pastes and images, which stand in a draft as short tags and wait in the home until sent."""

import hashlib
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import Image, check_images, mention, short_name
from cockpit_core.views.figures import plural

TAG = re.compile(r"\[(?P<kind>image|pasted) (?P<words>[^\[\]\n]{1,60}) #(?P<id>[0-9a-f]{6})\]")

_LONG_LINES, _LONG_CHARACTERS = 10, 1000
_SPARED_SECONDS = 86_400  # once no draft has its tag, for an undo to find it


def is_long(text: str) -> bool:
    return len(text) > _LONG_CHARACTERS or len(text.splitlines()) > _LONG_LINES


class Attachments:
    def __init__(self, home: Path) -> None:
        self._folder = home / "attached"
        self._drafts = home / "drafts"
        self._mere_text: set[str] = set()  # that looks like a tag, and stands for nothing

    def take_as_text(self, text: str) -> list[str]:
        """Whatever looks like a tag there and stands for nothing is from now on sent as it is."""
        unknown = [tag[0] for tag in self.tags_in(text) if not (self._folder / tag["id"]).exists()]
        self._mere_text.update(unknown)
        return unknown

    def tags_in(self, text: str) -> list[re.Match[str]]:
        return [tag for tag in TAG.finditer(text) if self._kind(tag)]

    def fold(self, text: str) -> str:
        """The tag that stands for a text; the text itself if it cannot be kept."""
        lines = len(text.splitlines())
        words = plural(lines, "line") if lines > 1 else plural(len(text), "character")
        try:
            return f"[pasted {words} #{self._keep(text.encode(errors='replace'))}]"
        except CockpitError:
            return text

    def attach(self, image: Image) -> str:
        check_images([image])
        return f"[image {short_name(image.name)} #{self._keep(image.data)}]"

    def unfolded(self, draft: str) -> str:
        self._require_known(draft)
        return TAG.sub(lambda it: self._text(it) if self._kind(it) == "pasted" else it[0], draft)

    def prompt_of(self, draft: str) -> tuple[str, list[Image]]:
        self._require_known(draft)
        tags = (tag for tag in TAG.finditer(draft) if self._kind(tag) == "image")
        images = {tag["id"]: Image(tag["words"], self._read(tag)) for tag in tags}

        def in_full(tag: re.Match[str]) -> str:
            if not self._kind(tag):
                return tag[0]
            return self._text(tag) if tag["kind"] == "pasted" else mention(tag["words"])

        return TAG.sub(in_full, draft), list(images.values())

    def sweep(self, sent: str = "", spared: str = "") -> None:
        """Remove what no draft has a tag for: at once if the draft `sent` had, else after a day."""
        done, old = _ids(sent) - _ids(spared), time.time() - _SPARED_SECONDS
        with suppress(OSError):
            if not (
                spare := [
                    p for p in self._folder.iterdir() if p.name in done or p.stat().st_mtime < old
                ]
            ):
                return
            drafts = (path.read_text("utf-8", "replace") for path in self._drafts.glob("*"))
            wanted = _ids("\n".join(drafts))
            for path in spare:
                if path.name not in wanted:
                    path.unlink()

    def _kind(self, tag: re.Match[str]) -> str:
        is_text = tag[0] in self._mere_text and not (self._folder / tag["id"]).exists()
        return "" if is_text else tag["kind"]

    def _require_known(self, draft: str) -> None:
        """It may be a paste that has been lost, so it is refused once."""
        if unknown := self.take_as_text(draft):
            raise CockpitError(
                Code.ITEM_NOT_FOUND,
                f"Nothing is kept for {unknown[0]}. If it was a paste, paste that anew. "
                "If it is text, try again.",
            )

    def _keep(self, data: bytes) -> str:
        digest = hashlib.sha256(data)
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            while (
                path := self._folder / digest.hexdigest()[:6]
            ).exists() and path.read_bytes() != data:
                digest.update(b"+")
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(data)
            Path(file.name).replace(path)
        except OSError as error:
            message = f"Cannot keep that in {self._folder}: {error.strerror}."
            raise CockpitError(Code.INTERNAL_ERROR, message) from None
        return path.name

    def _text(self, tag: re.Match[str]) -> str:
        return self._read(tag).decode(errors="replace")

    def _read(self, tag: re.Match[str]) -> bytes:
        try:
            return (self._folder / tag["id"]).read_bytes()
        except OSError as error:
            message = f"Cannot read {tag[0]}: {error.strerror}. Delete the tag, and paste it again."
            raise CockpitError(Code.ITEM_NOT_FOUND, message) from None


def _ids(text: str) -> set[str]:
    return {tag["id"] for tag in TAG.finditer(text)}
