"""The bodies of the page's requests. None names a path, a tokenizer or a model: the command line does."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field


class SchemaOptions(BaseModel):
    whitespace: Literal["flexible", "spaced", "compact"] = "flexible"
    key_order: Literal["schema", "any"] = "schema"
    extra_keys: bool = True


class AboutDraft(BaseModel):
    document: Literal["file", "kbnf", "gbnf", "lark", "regex", "schema"]
    """FILE, or the scratch document of a language."""
    source: str
    start: str | None = None
    options: SchemaOptions = SchemaOptions()


class TryRequest(AboutDraft):
    text: str


class SamplesRequest(AboutDraft):
    rule: str | None = None
    count: int = Field(12, ge=1, le=100)
    seed: int = 0


class TokenizerRequest(BaseModel):
    download: bool = False


class MaskRequest(AboutDraft):
    path: list[Annotated[int, Field(ge=0, lt=2**31)]] | str
    position: int = Field(ge=0)
    search: str = ""
    limit: int = Field(200, ge=1)


class RunRequest(AboutDraft):
    prompt: str
    temperature: float = Field(0, ge=0, le=10)
    max_tokens: int = Field(256, ge=1, le=100_000)
    jump_forward: bool = False


class SaveRequest(BaseModel):
    text: str
    version: str
