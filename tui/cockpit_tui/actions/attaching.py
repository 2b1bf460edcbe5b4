"""Getting pastes and images into a draft, and a draft into a prompt."""

import os
from collections.abc import Iterable

from msgspec.structs import replace

from cockpit_core.client.files import read_image
from cockpit_core.model.composing import GetImage, ReadImage
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import Image, StoredImage, check_images, mention, no_images
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import plain
from cockpit_tui import image_paths
from cockpit_tui.actions.base import Actions
from cockpit_tui.attachments import TAG, Attachments, is_long
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.panes.composer import as_prompt, command_in
from cockpit_tui.terminal.clipboard import pasted_image


class Attaching(Actions):
    def __init__(self, cockpit: Cockpit) -> None:
        super().__init__(cockpit)
        self.attachments = Attachments(cockpit.link.home)
        self.attachments.sweep()

    async def from_clipboard(self) -> str:
        self._require_sight()
        return self._tags([Image("clipboard", await pasted_image(self.cockpit.env))])

    def as_typed(self, pasted: str) -> str:
        """What a paste adds to the draft."""
        if command_in(self.main.composer.text) is None and (paths := image_paths.dropped(pasted)):
            try:
                self._require_sight()
                return self._tags(map(read_image, paths))
            except CockpitError as error:
                self.cockpit.say(f"Only the path was pasted. {error.message}", "warning")
        text = plain(pasted)
        self.attachments.take_as_text(text)
        folds = is_long(text) and not self.attachments.tags_in(text)
        return self.attachments.fold(text) if folds else text

    async def with_named(
        self, draft: str, images: list[Image], session: SessionSummary | None
    ) -> tuple[Image, ...]:
        """Add the images whose paths are in a draft. One that cannot go leaves just its path."""
        check_images(images)
        for path in dict.fromkeys(image_paths.named(TAG.sub("", draft))):
            try:
                if image := await self._read_named(path, session):
                    if session and session.key == self.main.selected:
                        self._require_sight()
                    if all(image.data != each.data for each in images):
                        check_images(more := [*images, replace(image, optional=True)])
                        images = more
            except CockpitError as error:
                if error.code is not Code.ITEM_NOT_FOUND:  # it may be one that is yet to be made
                    self.cockpit.say(f"Only the path was sent. {error.message}", "warning")
        return tuple(images)

    async def as_draft(self, text: str, session: str, images: Iterable[StoredImage]) -> str:
        """A prompt that the engine has, as a draft that would send the same again."""
        draft = as_prompt(text)
        self.attachments.take_as_text(text)
        named = {os.path.basename(path) for path in image_paths.named(text)}
        for stored in images:
            if (words := mention(stored.name)) not in draft and stored.name in named:
                continue
            try:
                image = await self.cockpit.link.call(GetImage(session, stored.digest))
                tag = self.attachments.attach(replace(image, name=stored.name))
            except CockpitError as error:
                self.cockpit.say(error.message, "warning")
            else:
                draft = draft.replace(words, tag, 1) if words in draft else f"{draft} {tag}"
        return draft

    async def _read_named(self, path: str, session: SessionSummary | None) -> Image | None:
        if image_paths.is_whole(path):
            return read_image(path) if os.path.isfile(path := os.path.expanduser(path)) else None
        return await self.cockpit.link.call(ReadImage(session.ref, path)) if session else None

    def _tags(self, images: Iterable[Image]) -> str:
        return "".join(f"{self.attachments.attach(image)} " for image in images)

    def _require_sight(self) -> None:
        session, detail = self.main.session, self.main.detail
        for_another = self.main.composer.text.startswith("@")  # it may start another subagent
        if session and detail and detail.takes_images is False and not for_another:
            raise no_images(session.subagent)
