"""Images in a chat. Each is kept as an `image_url` part of OpenAI's API, which a server can take as it is.

A message may come from a stranger, so a string in it never names a file to read or an address to fetch.
"""

from __future__ import annotations

import base64
import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from constrained.chat.messages import as_parts

if TYPE_CHECKING:
    from PIL.Image import Image


class _PillowImage(Protocol):
    def getbands(self) -> tuple[str, ...]: ...


Picture = os.PathLike[str] | _PillowImage

_SENT_AS_THEY_ARE = {"JPEG", "PNG", "WEBP"}


def is_image(value: object) -> bool:
    """Whether it is a Pillow image, or a `Path`, which is taken for an image file's."""
    module = sys.modules.get("PIL.Image")
    return isinstance(value, os.PathLike) or (module is not None and isinstance(value, module.Image))


def image_part(image: Any) -> dict[str, Any]:
    """The part for a Pillow image, or for the `Path` or the bytes of an image file."""
    if isinstance(image, os.PathLike):
        data, name = Path(image).read_bytes(), os.fspath(image)
    elif isinstance(image, bytes | bytearray | memoryview):
        data, name = bytes(image), "the image"
    elif is_image(image):
        with _reading("the image"):
            return _part("PNG", _as_png(image))
    else:
        raise TypeError(f"an image is a Pillow image, a Path or a file's bytes, not a {type(image).__name__}")
    with _reading(name) as pillow:
        opened = pillow.open(io.BytesIO(data))
        opened.load()  # A damaged file is reported here, under its name.
        if opened.format == "TIFF" and opened.n_frames > 1:
            raise ValueError(f"it has {opened.n_frames} pages; pass each as an image of its own")
        if opened.format in _SENT_AS_THEY_ARE:
            return _part(opened.format, data)
        return _part("PNG", _as_png(opened))


def image_parts(images: Any) -> list[dict[str, Any]]:
    """For one image, or several."""
    if isinstance(images, str | bytes | bytearray | memoryview) or not isinstance(images, Iterable):
        images = [] if images is None else [images]
    return [image_part(image) for image in images]


def with_images(chat: Sequence[Mapping[str, Any]], parts: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The chat with these parts before the text of the user's last message."""
    messages = [dict(message) for message in chat]
    if parts:
        asking = next((message for message in reversed(messages) if message["role"] == "user"), None)
        if asking is None:
            raise ValueError("images go into the user's last message, and there is none")
        asking["content"] = [*parts, *as_parts(asking["content"] or [])]
    return messages


def has_images(chat: Sequence[Mapping[str, Any]]) -> bool:
    return any(isinstance(message["content"], list) for message in chat)


def with_decoded_images(chat: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The chat as transformers writes it, with Pillow images in the place of URLs."""

    def decoded(part: dict[str, Any]) -> dict[str, Any]:
        is_image = part["type"] == "image_url"
        return {"type": "image", "image": _decoded_image(part["image_url"]["url"])} if is_image else part

    return [
        {**message, "content": list(map(decoded, message["content"]))} if has_images([message]) else message
        for message in chat
    ]


def _decoded_image(url: str) -> Image:
    header, _, encoded = url.partition(",")
    if not (header.lower().startswith("data:") and header.lower().endswith(";base64")):
        raise ValueError(
            f"the image {url[:80]!r} is not a base64 data: URL, and nothing is fetched for a local model; "
            "pass its Path or its bytes"
        )
    with _reading(f"the image {url[:40]!r}") as pillow:
        return _as_seen(pillow.open(io.BytesIO(base64.b64decode(encoded))))


def _part(format: str, data: bytes) -> dict[str, Any]:
    url = f"data:image/{format.lower()};base64,{base64.b64encode(data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _as_png(image: Image) -> bytes:
    file = io.BytesIO()
    _as_seen(image).save(file, "PNG", compress_level=1)
    return file.getvalue()


def _as_seen(image: Image) -> Image:
    """In RGB, as a viewer shows it: upright, and on white where it is transparent."""
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # A conversion would clip all but the darkest grays to white.
        image = image.convert("I").point(lambda gray: gray / 257)
    if not image.has_transparency_data:
        return image.convert("RGB")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


@contextmanager
def _reading(name: str) -> Iterator[Any]:
    """Gives Pillow's `Image` module, and turns its errors into ones that name the image."""
    try:
        from PIL import Image, UnidentifiedImageError
    except ImportError as error:
        raise ImportError(f"images need Pillow: pip install pillow ({error})") from error
    try:
        yield Image
    except UnidentifiedImageError:
        raise ValueError(f"{name} is not in an image format that Pillow reads, such as PNG or JPEG") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{name} cannot be read: {error}") from None
