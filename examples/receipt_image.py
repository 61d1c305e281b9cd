"""An image of a receipt becomes an object. Pass an image file, or else one is drawn. It needs Pillow."""

import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from pydantic import BaseModel, Field

from constrained import ask

LINES = [("Sourdough", "4.50"), ("Butter", "3.20"), ("Coffee", "2.80"), ("TOTAL", "10.50")]


class Item(BaseModel):
    name: str
    price: float


class Receipt(BaseModel):
    shop: str
    items: list[Item] = Field(min_length=1)
    total: float


def drawn_receipt() -> Image.Image:
    image = Image.new("RGB", (360, 720), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(32)
    draw.text((180, 60), "Corner Bakery", "black", font, anchor="mm")
    for number, (name, price) in enumerate(LINES):
        draw.text((30, 160 + 70 * number), name, "black", font)
        draw.text((330, 160 + 70 * number), price, "black", font, anchor="ra")
    return image


if __name__ == "__main__":
    image = Path(sys.argv[1]) if sys.argv[1:] else drawn_receipt()
    print(repr(ask(Receipt, "Read this receipt.", images=image, model="HuggingFaceTB/SmolVLM-256M-Instruct")))
