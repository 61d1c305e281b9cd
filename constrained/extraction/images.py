"""Images in a chat. Each is kept as an `image_url` part of OpenAI's API, which a server can take as it is.

A message may come from a stranger, so a string in it never names a file to read or an address to fetch.
"""

from __future__ import annotations

import base64
import io
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image

_SENT_AS_THEY_ARE = {"JPEG", "PNG", "WEBP"}


def is_pillow_image(value: object) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def image_part(image: Any) -> dict[str, Any]:
    """The part for a Pillow image, or for the `Path` or the bytes of an image file."""
    if is_pillow_image(image):
        with _reading("the image"):
            return _part("PNG", _as_png(image))
    if isinstance(image, os.PathLike):
        data, name = Path(image).read_bytes(), os.fspath(image)
    elif isinstance(image, bytes | bytearray | memoryview):
        data, name = bytes(image), "the image"
    else:
        raise TypeError(f"an image is a Pillow image, a Path or a file's bytes, not a {type(image).__name__}")
    with _reading(name) as pillow:
        opened = pillow.open(io.BytesIO(data))
        opened.load()  # A damaged file is reported here, under its name.
        if opened.format in _SENT_AS_THEY_ARE:
            return _part(opened.format, data)
        return _part("PNG", _as_png(opened))


def image_urls(chat: Sequence[Mapping[str, Any]]) -> list[str]:
    lists = (message["content"] for message in chat if isinstance(message.get("content"), list))
    return [part["image_url"]["url"] for parts in lists for part in parts if part["type"] == "image_url"]


def decoded_image(url: str) -> Image:
    header, _, encoded = url.partition(",")
    if not (header.lower().startswith("data:") and header.lower().endswith(";base64")):
        raise ValueError(
            f"the image {url[:80]!r} is not a base64 data: URL, and nothing is fetched for a local model; "
            'pass its Path or its bytes, as {"type": "image", "image": ...}'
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
        from PIL import Image
    except ImportError as error:
        raise ImportError(f"images need Pillow: pip install pillow ({error})") from error
    try:
        yield Image
    except Image.UnidentifiedImageError:
        raise ValueError(f"{name} is not in an image format that Pillow reads, such as PNG or JPEG") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{name} cannot be read: {error}") from None
