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
        return TAG.sub(lambda tag: self._text(tag) if tag["kind"] == "pasted" else tag[0], draft)

    def prompt_of(self, draft: str) -> tuple[str, list[Image]]:
        tags = (tag for tag in TAG.finditer(draft) if tag["kind"] == "image")
        images = {tag["id"]: Image(tag["words"], self._read(tag)) for tag in tags}

        def in_full(tag: re.Match[str]) -> str:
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
        except OSError:
            message = f"What {tag[0]} stood for is gone. Delete the tag, and paste it again."
            raise CockpitError(Code.ITEM_NOT_FOUND, message) from None


def _ids(text: str) -> set[str]:
    return {tag["id"] for tag in TAG.finditer(text)}
