"""The requests that the server answers. Each asks a worker, and puts the answer in the protocol's terms."""

import asyncio
import re
from collections.abc import Iterator
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from constrained.authoring.drafts import language_of
from constrained.authoring.expectations import abridged
from constrained.authoring.previews import samples
from constrained.authoring.references import Project
from constrained.authoring.symbols import Index, Mention
from constrained.authoring.worker import JobFailed
from constrained.lsp.positions import Positions
from constrained.lsp.session import Session, as_protocol
from constrained.printer.quoting import quoted

_SAMPLES = 5
_SAMPLE_SECONDS = 5
_MOST_LINES = 20
_TOKEN_TYPES = ["function", "comment", "string", "regexp"]
_DIRECTIVES = {
    "kbnf": ["%ignore", "%import", "%indent", "%keywords", "%token"],
    "lark": ["%declare", "%extend", "%ignore", "%import", "%json", "%override"],
}


def language_server() -> Session:
    server = Session()
    legend = types.SemanticTokensLegend(_TOKEN_TYPES, ["definition"])
    features: list[tuple[str, Any, Any]] = [
        (types.TEXT_DOCUMENT_DID_OPEN, _changed, None),
        (types.TEXT_DOCUMENT_DID_CHANGE, _changed, None),
        (types.TEXT_DOCUMENT_DID_CLOSE, _closed, None),
        (types.WORKSPACE_DID_CHANGE_WATCHED_FILES, _changed_on_disk, None),
        (types.TEXT_DOCUMENT_DEFINITION, _definition, None),
        (types.TEXT_DOCUMENT_REFERENCES, _references, None),
        (types.TEXT_DOCUMENT_PREPARE_RENAME, _prepare_rename, None),
        (types.TEXT_DOCUMENT_RENAME, _rename, None),
        (types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, _outline, None),
        (types.TEXT_DOCUMENT_COMPLETION, _completion, types.CompletionOptions(trigger_characters=["%"])),
        (types.TEXT_DOCUMENT_HOVER, _hover, None),
        (
            types.TEXT_DOCUMENT_CODE_ACTION,
            _quick_fixes,
            types.CodeActionOptions([types.CodeActionKind.QuickFix]),
        ),
        (types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, _colours, legend),
    ]
    for method, handler, options in features:
        server.feature(method, options)(handler)
    return server


def _changed(
    server: Session, params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams
) -> None:
    server.changed(params.text_document.uri)


def _closed(server: Session, params: types.DidCloseTextDocumentParams) -> None:
    server.closed(params.text_document.uri)


def _changed_on_disk(server: Session, params: types.DidChangeWatchedFilesParams) -> None:
    server.recheck_importers()


class _Cursor:
    """The file that a request is about, as it stood when the request came."""

    def __init__(self, project: Project, index: Index, positions: Positions, offset: int) -> None:
        self.project, self.index, self.positions, self.offset = project, index, positions, offset
        self.mention = index.mention_at(offset)


async def _cursor(server: Session, params: Any) -> _Cursor:
    uri = params.text_document.uri
    project, path, positions = server.project(), server.path(uri), server.positions(uri)
    try:
        index = await server.lookups.call(project.index, path)
    except JobFailed:  # The diagnostics say why.
        index = Index(path, positions.text, is_whole=False)
    return _Cursor(
        project, index, positions, positions.offset(getattr(params, "position", types.Position(0, 0)))
    )


async def _home(server: Session, cursor: _Cursor, mention: Mention) -> Index:
    """The file that defines a rule."""
    file = mention.symbol.file
    return cursor.index if file == cursor.index.path else await _ask(server, cursor.project.index, file)


async def _ask(server: Session, job: Any, *arguments: object) -> Any:
    try:
        return await server.lookups.call(job, *arguments)
    except JobFailed as error:
        raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed) from None


def _locations(server: Session, index: Index, mentions: list[Mention]) -> list[types.Location]:
    uri, positions = server.place_of(index)
    return [types.Location(uri, positions.range(each.start, each.end)) for each in mentions]


async def _definition(server: Session, params: types.DefinitionParams) -> list[types.Location] | None:
    cursor = await _cursor(server, params)
    if not cursor.mention:
        return None
    home = await _home(server, cursor, cursor.mention)
    symbol, locations = cursor.mention.symbol, []
    for index in (
        [home] if home is cursor.index else [home, cursor.index]
    ):  # Lark's %extend adds to an import.
        locations += _locations(server, index, [each.head for each in index.definitions_of(symbol)])
    return locations


async def _references(server: Session, params: types.ReferenceParams) -> list[types.Location] | None:
    cursor = await _cursor(server, params)
    if not cursor.mention:
        return None
    locations = []
    for index, mentions in await _ask(server, cursor.project.mentions, cursor.mention.symbol):
        wanted = [each for each in mentions if params.context.include_declaration or not each.is_definition]
        locations += _locations(server, index, wanted)
    return locations


async def _prepare_rename(server: Session, params: types.PrepareRenameParams) -> types.Range | None:
    cursor = await _cursor(server, params)
    return cursor.positions.range(cursor.mention.start, cursor.mention.end) if cursor.mention else None


async def _rename(server: Session, params: types.RenameParams) -> types.WorkspaceEdit | None:
    cursor = await _cursor(server, params)
    if not cursor.mention:
        return None
    changes: dict[str, list[types.TextEdit]] = {}
    found = await _ask(server, cursor.project.renaming, cursor.index.path, cursor.mention, params.new_name)
    for index, mentions in found:
        for location in _locations(server, index, mentions):
            changes.setdefault(location.uri, []).append(types.TextEdit(location.range, params.new_name))
    return types.WorkspaceEdit(changes)


async def _outline(server: Session, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    cursor = await _cursor(server, params)
    span = cursor.positions.range
    return [
        types.DocumentSymbol(
            head.name, types.SymbolKind.Function, span(start, end), span(head.start, head.end)
        )
        for start, end, head in cursor.index.definitions
    ]


async def _completion(server: Session, params: types.CompletionParams) -> list[types.CompletionItem]:
    cursor = await _cursor(server, params)
    index, offset, language = cursor.index, cursor.offset, language_of(cursor.index.path)
    if index.is_inside_text(offset):
        return []
    line = index.text[index.text.rfind("\n", 0, offset) + 1 : offset]
    word = re.findall(r"[\w-]*\Z" if language == "gbnf" else r"%?\w*\Z", line)[0]
    bodies = {head.name: " ".join(index.text[start:end].split()) for start, end, head in index.definitions}
    is_directive = word.startswith("%")
    return [
        types.CompletionItem(
            name,
            kind=types.CompletionItemKind.Keyword if is_directive else types.CompletionItemKind.Function,
            detail=abridged(bodies[name], 100) if name in bodies else None,
            text_edit=types.TextEdit(cursor.positions.range(offset - len(word), offset), name),
        )
        for name in (_DIRECTIVES.get(language, []) if is_directive else index.scope)
    ]


async def _hover(server: Session, params: types.HoverParams) -> types.Hover | None:
    cursor = await _cursor(server, params)
    mention = cursor.mention
    names = (name for name, each in cursor.index.scope.items() if mention and each.symbol == mention.symbol)
    if not mention or not (local_name := next(names, None)):
        return None
    home = await _home(server, cursor, mention)
    bodies = [home.text[start:end] for start, end, _ in home.definitions_of(mention.symbol)]
    lines = ("\n".join(bodies) or mention.name).split("\n")
    source = "\n".join(lines[:_MOST_LINES] + ["…"] * (len(lines) > _MOST_LINES))
    try:
        job = cursor.project.draft(cursor.index.path).run, samples, local_name, _SAMPLES, 0
        texts = await server.lookups.call(*job, seconds=_SAMPLE_SECONDS)
        title, body = "Samples:", "\n".join(abridged(quoted(text), 200) for text in texts)
    except JobFailed as error:
        title, body = "No samples:", str(error).partition("\n")[0]
    value = f"{_fenced(source, language_of(home.path))}\n\n{title}\n{_fenced(body, 'text')}"
    content = types.MarkupContent(types.MarkupKind.Markdown, value)
    return types.Hover(content, cursor.positions.range(mention.start, mention.end))


def _fenced(text: str, language: str) -> str:
    """A Markdown code block that nothing in the text can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


async def _quick_fixes(server: Session, params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, actions = params.text_document.uri, []
    positions, task = server.positions(uri), server.diagnoses.get(uri)
    if task is None or (await asyncio.wait([task]) and task.cancelled()):
        return []
    first, last = positions.offset(params.range.start), positions.offset(params.range.end)
    for diagnostic in task.result().diagnostics:
        if (fix := diagnostic.fix) and diagnostic.start <= last and first <= diagnostic.end:
            edit = types.WorkspaceEdit({uri: [types.TextEdit(positions.range(fix.start, fix.end), fix.text)]})
            fixed = [as_protocol(diagnostic, positions)]
            title = f"Change to {fix.text}"
            actions.append(
                types.CodeAction(title, types.CodeActionKind.QuickFix, fixed, is_preferred=True, edit=edit)
            )
    return actions


async def _colours(server: Session, params: types.SemanticTokensParams) -> types.SemanticTokens:
    """For editors that read no TextMate grammar. Each token's place is relative to the one before it."""
    cursor = await _cursor(server, params)
    data, before = [], types.Position(0, 0)
    for start, end, kind, is_definition in _tokens(cursor.index):
        span = cursor.positions.range(start, end)
        here, lines = span.start, span.start.line - before.line
        column, length = here.character - before.character * (lines == 0), span.end.character - here.character
        data += [lines, column, length, _TOKEN_TYPES.index(kind), int(is_definition)]
        before = here
    return types.SemanticTokens(data)


def _tokens(index: Index) -> Iterator[tuple[int, int, str, bool]]:
    """They may neither overlap nor span lines."""
    names = [(each.start, each.end, "function", each.is_definition) for each in index.mentions]
    reached = 0
    for start, end, kind, is_definition in sorted([*names, *((*each, False) for each in index.stretches)]):
        if start >= reached:
            reached = end
            for line in re.compile("[^\n]+").finditer(index.text, start, end):
                yield line.start(), line.end(), kind, is_definition
