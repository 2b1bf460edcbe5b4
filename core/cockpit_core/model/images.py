"""The images that go with a prompt: their kinds, their limits, and how a transcript names them."""

import re
from collections.abc import Sequence

from msgspec import Struct

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.limits import IMAGE_BYTES, PROMPT_IMAGE_BYTES, PROMPT_IMAGES
from cockpit_core.model.loose import Json, as_int, as_text
from cockpit_core.model.text import one_line

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
DIGEST = re.compile(r"[0-9a-f]{64}")

# The kinds that the vendors' models take, by how their files begin.
_STARTS = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


class StoredImage(Struct, frozen=True):
    """An image that the engine keeps for a session."""

    name: str
    media_type: str
    size: int
    digest: str
    optional: bool = False

    def as_block(self) -> Json:
        """For the transcript, which does not hold the bytes."""
        named = {"type": "image", "mimeType": self.media_type, "name": self.name}
        return named | {"size": self.size, "sha256": self.digest}

    @classmethod
    def in_block(cls, block: Json) -> "StoredImage | None":
        if not DIGEST.fullmatch(digest := as_text(block.get("sha256"))):
            return None
        size = as_int(block.get("size")) or 0
        return cls(as_text(block.get("name")), as_text(block.get("mimeType")), size, digest)


class Image(Struct, frozen=True):
    """It travels as bytes, since its file may be on another machine than the session."""

    name: str
    data: bytes
    optional: bool = False  # the text has its path, which will do for an agent that takes none

    @property
    def media_type(self) -> str:
        return next((kind for kind, start in _STARTS.items() if start.match(self.data)), "")

    def stored(self) -> StoredImage:
        import hashlib  # 2 ms that no command needs

        digest = hashlib.sha256(self.data).hexdigest()
        name, size = short_name(self.name), len(self.data)
        return StoredImage(name, self.media_type, size, digest, self.optional)


def short_name(name: str) -> str:
    return one_line(re.sub(r"[\[\]]", "", name[:1000]), 60) or "image"


def mention(name: str) -> str:
    """What stands for an image in a prompt's text."""
    return f"[image {short_name(name)}]"


def check_images(images: Sequence[Image]) -> None:
    if len(images) > PROMPT_IMAGES or sum(len(each.data) for each in images) > PROMPT_IMAGE_BYTES:
        raise CockpitError(
            Code.LIMIT_EXCEEDED,
            f"A prompt takes up to {PROMPT_IMAGES} images and {PROMPT_IMAGE_BYTES >> 20} MiB of "
            "them. Send the rest with another.",
        )
    for image in images:
        if len(image.data) > IMAGE_BYTES:
            message = f"{short_name(image.name)} is over {IMAGE_BYTES >> 20} MiB, the limit for an"
            raise CockpitError(Code.LIMIT_EXCEEDED, f"{message} image. Crop it or scale it down.")
        if not image.media_type:
            message = f"{short_name(image.name)} is not a PNG, JPEG, GIF or WebP image."
            raise CockpitError(Code.INVALID_OPTION, f"{message} Convert it to one of those.")


def no_images(subagent: str) -> CockpitError:
    return CockpitError(
        Code.INVALID_OPTION,
        f"The agent or model of {subagent} takes no images. Use another, or describe the image.",
    )
