import asyncio
import base64
import io
import json

import pytest
from PIL import Image
from pydantic import BaseModel
from support.chat_models import OPEN_BLOCK, Actor
from support.toy_models import Answerer, ragged

from constrained import ask, classify, extract, extract_async, extract_stream, extract_stream_async
from constrained.extraction import ExtractionTask

PARTS = """{% for m in messages %}[{{ m.role }}]{% if m.content is string %}{{ m.content }}{% else %}\
{% for part in m.content %}{{ part.text or "<image>" }}{% endfor %}{% endif %}{% endfor %}[assistant]"""


class Swatch(BaseModel):
    colour: list[int]
    note: str | None = None


class Seer(Actor):
    """Reports the top left pixel of its last image."""

    processor = object()

    def __init__(self):
        super().__init__(PARTS, lambda _: self.answer)
        self.images = []

    def _tokenize_with_images(self, prompt, images):
        self.images += images
        self.answer = json.dumps({"colour": images[-1].getpixel((0, 0)), "note": "painted"})
        return self.encode(self.answer + prompt)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def solid(colour, mode="RGB"):
    return Image.new(mode, (4, 2), colour)


def test_an_image_takes_the_place_of_a_text_and_what_it_shows_is_not_dropped_as_made_up(tmp_path):
    red, blue = Swatch(colour=[255, 0, 0], note="painted"), Swatch(colour=[0, 0, 255], note="painted")
    solid("blue").save(tmp_path / "blue.png")
    assert extract(Swatch, solid("red"), model=Seer()) == red
    assert extract(Swatch, [solid("red"), tmp_path / "blue.png"], model=Seer()) == [red, blue]
    assert list(extract_stream(Swatch, tmp_path / "blue.png", model=Seer()))[-1] == blue


def test_images_go_before_a_text():
    model = Seer()
    extract(Swatch, "Two pages.", images=[solid("red"), saved(solid("blue"), "PNG")], model=model)
    assert model.prompts[0].endswith("[user]<image><image>Two pages.[assistant]")
    assert [image.getpixel((0, 0)) for image in model.images] == [(255, 0, 0), (0, 0, 255)]


def test_a_bad_image_fails_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("no image")
    (tmp_path / "cut.png").write_bytes(saved(Image.effect_noise((64, 64), 99), "PNG")[:200])
    solid("red").save(tmp_path / "pages.tif", save_all=True, append_images=[solid("blue")])
    paths = [tmp_path / name for name in ("notes.txt", "cut.png", "pages.tif", "missing.png")]
    *errors, good = ExtractionTask(Swatch, model=Seer())([*paths, solid("red")], return_errors=True)
    assert all(path.name in str(error) for path, error in zip(paths, errors, strict=True))
    assert good.colour == [255, 0, 0]
    with pytest.raises(ValueError, match="can't quote an image"):
        extract(Swatch, solid("red"), quote="note", model=Seer())


@pytest.mark.parametrize(
    ("image", "colour"),
    [
        (solid((0, 0, 0, 0), "RGBA"), [255, 255, 255]),
        (saved(solid((0, 0, 0, 0), "RGBA"), "PNG"), [255, 255, 255]),
        (saved(solid(128 * 257, "I;16"), "PNG"), [128, 128, 128]),
        (saved(solid(128 * 257, "I;16"), "TIFF"), [128, 128, 128]),
        (saved(solid((0, 255, 255, 0), "CMYK"), "TIFF"), [255, 0, 0]),
        (saved(solid("red"), "GIF"), [255, 0, 0]),
        (bytearray(saved(solid(1, "1"), "BMP")), [255, 255, 255]),
    ],
    ids=["RGBA", "transparent PNG", "16-bit PNG", "16-bit TIFF", "CMYK", "GIF", "one bit"],
)
def test_the_model_sees_what_a_viewer_shows(image, colour):
    assert ask(Swatch, "Which?", images=image, model=Seer()).colour == colour


def test_a_photo_is_turned_upright():
    exif, model = Image.Exif(), Seer()
    exif[0x0112] = 6
    ask(Swatch, "Which?", images=saved(solid("red"), "JPEG", exif=exif), model=model)
    assert model.images[0].size == (2, 4)


def test_a_message_s_url_is_read_only_if_it_holds_the_data(tmp_path):
    def asked(url):
        content = [{"type": "image_url", "image_url": {"url": url}}]
        return ask(Swatch, [{"role": "user", "content": content}], model=Seer())

    data = saved(solid("red"), "PNG")
    assert asked(f"data:image/png;base64,{base64.b64encode(data).decode()}").colour == [255, 0, 0]
    (path := tmp_path / "red.png").write_bytes(data)
    for url in (str(path), path.as_uri()):
        with pytest.raises(ValueError, match="nothing is fetched"):
            asked(url)


def test_extract_and_classify_close_a_block_that_the_template_opens():
    model = Actor(OPEN_BLOCK, "7")
    assert extract(int, "Room 7", model=model) == 7
    assert next(iter(classify("Room 7", ["6", "7"], model=model))) == "7"
    assert all(prompt.endswith("[assistant]<think>\n\n</think>\n\n") for prompt in model.prompts)


def test_a_model_of_one_s_own_may_have_any_chat_template():
    model = Answerer({"": "7"})
    model.chat_template = "{{ messages }}"
    assert extract(int, "Room 7", model=model) == 7


def test_the_async_forms_give_what_the_blocking_ones_do():
    model = ragged(Answerer({"one": "[1]", "two": "[1, 2]", "": "[]"}))
    task = ExtractionTask(list[int], model=model)

    async def listed(stream):
        return [each async for each in stream]

    async def main():
        return await asyncio.gather(
            extract_async(list[int], ["one", "two"], model=model),
            task.call_async(["two", " "], return_errors=True),
            listed(extract_stream_async(list[int], "two", model=model)),
            listed(task.stream_async("one")),
        )

    both, (two, error), streamed, by_task = asyncio.run(main())
    assert (both, two, streamed[-1], by_task[-1]) == ([[1], [1, 2]], [1, 2], [1, 2], [1])
    assert isinstance(error, ValueError)
