"""The notations that the `style` of a `json_schema` format names."""

from collections.abc import Mapping

from constrained.frontends.json_schema.notations.notation import (
    KEY,
    KINDS,
    PAD,
    Container,
    Frame,
    Notation,
    frames_of,
)

_TYPE = "TYPE"


def _frames(
    before: str, after: str, types: Mapping[str, str] = {}, *, pads_strings: bool
) -> tuple[Frame, ...]:
    """`TYPE` in `before` is what `types` has for a JSON type, or else that type's own name."""
    pads = {kind: PAD if pads_strings or kind != "string" else "" for kind in KINDS}
    return tuple(
        Frame(kind, before.replace(_TYPE, types.get(kind, kind)) + pad, pad + after)
        for kind, pad in pads.items()
    )


def _tags(frames: tuple[Frame, ...]) -> Container:
    return Container(frames, PAD, PAD, PAD, PAD)


def _parameters(
    before: str, after: str, types: Mapping[str, str] = {}, *, pads_strings: bool = True
) -> Notation:
    """One tag for each argument, with JSON for what is nested in it."""
    return Notation(_tags(_frames(before, after, types, pads_strings=pads_strings)), nested=(None,))


def _deepseek(tag: str) -> Notation:
    is_string = {kind: str(kind == "string").lower() for kind in KINDS}
    return _parameters(f'<{tag} name="{KEY}" string="{_TYPE}">', f"</{tag}>", is_string, pads_strings=False)


def _cohere() -> Notation:
    types = dict.fromkeys(KINDS, "json") | {"string": "raw", "object": "dict", "array": "list"}
    members, items = (
        _frames(f'<cofl:value{name} type="{_TYPE}">', "</cofl:value>", types, pads_strings=False)
        for name in (f' name="{KEY}"', "")
    )
    return Notation(_tags(members), Container(items))


def _minimax_m3(mark: str = "]<]minimax[>[") -> Notation:
    members, items = (frames_of(f"{mark}<{name}>", f"{mark}</{name}>") for name in (KEY, "item"))
    return Notation(_tags(members), Container(items, PAD, PAD, PAD), excluded=(mark,))


def _gemma(quote: str = '<|"|>') -> Notation:
    def brackets(frames: tuple[Frame, ...], opening: str, closing: str) -> Container:
        return Container(frames, opening + PAD, f"{PAD},{PAD}", PAD + closing, opening + PAD + closing)

    members, items = (frames_of(before, quote=quote) for before in (f"{KEY}{PAD}:{PAD}", ""))
    return Notation(brackets(members, "{", "}"), brackets(items, "[", "]"))


STYLES: dict[str, Notation | None] = {
    "json": None,
    "cohere_xml": _cohere(),
    "deepseek_xml": _deepseek("｜DSML｜parameter"),
    "deepseek_v4_1_xml": _deepseek("｜DSML｜ parameter"),
    "gemma": _gemma(),
    "glm_xml": _parameters(f"<arg_key>{KEY}</arg_key>{PAD}<arg_value>", "</arg_value>"),
    "kimi_k3_xml": _parameters(
        f'<|open|>argument key="{KEY}" type="{_TYPE}"<|sep|>', "<|close|>argument<|sep|>", pads_strings=False
    ),
    "minimax_xml": _parameters(f'<parameter name="{KEY}">', "</parameter>"),
    "minimax_m3_xml": _minimax_m3(),
    "qwen_xml": _parameters(f"<parameter={KEY}>", "</parameter>"),
}
