"""`constrained lsp` as a process, driven by pytest-lsp's client with real editors' capabilities.

The helpers turn places into positions by the protocol's own definition, without the server's code.
"""

import asyncio
import re
import sys
from itertools import count

import pytest
import pytest_asyncio
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pytest_lsp import client_capabilities, make_test_lsp_client

pytestmark = pytest.mark.asyncio(loop_scope="module")

# Before the names stand an emoji, a combining mark, Hebrew, and what only Python calls a line's end.
ODD = "🐟 漢e\u0301 שלום \u2028\x0c\x85"
SOURCES = {
    "kbnf": (
        f'(* accept word: "yes" *)\nstart ::= "{ODD}" word "word" word; (* word *)\n\n'
        '(* Two. *)\nword ::= "yes"\n  | "no";\n'
    ),
    "gbnf": (
        f'# accept word: "yes"\nroot ::= "{ODD}" word "word" word # word\n\n'
        '# Two.\nword ::= "yes"\n  | "no"\n'
    ),
    "lark": (
        f'// accept word: "yes"\nstart: "{ODD}" word "word" word // word\n\n// Two.\nword: "yes"\n  | "no"\n'
    ),
}
IMPORTS = {
    "kbnf": {
        "base": 'word ::= "yes" | "no";\n',
        "middle": '%import "base.kbnf" word as answer;\nstart ::= answer "!";\n',
        "top": '%import "middle.kbnf" answer;\n%import "base.kbnf";\nstart ::= answer word;\n',
    },
    "lark": {
        "base": 'word: "yes" | "no"\n',
        "middle": '%import .base.word -> answer\nstart: answer "!"\n',
        "top": "%import .middle.answer\n%import .base (word)\nstart: answer word\n",
    },
}
LINE_END = re.compile(r"\r\n|\r|\n")
every_language = pytest.mark.parametrize("language", SOURCES)


class Editor:
    def __init__(self, client, encoding, folder):
        self.client, self.folder = client, folder
        self.codec, self.unit = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}[encoding]
        self.versions = count()
        self.open_files = []

    def open(self, name, text, language=None):
        uri = name if ":" in name else (self.folder / name).as_uri()
        item = types.TextDocumentItem(uri, language or name.rpartition(".")[2], next(self.versions), text)
        self.client.diagnostics.pop(uri, None)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.open_files.append(File(self, uri, text))
        return self.open_files[-1]


class File:
    def __init__(self, editor, uri, text):
        self.editor, self.client, self.uri, self.text = editor, editor.client, uri, text
        self.id = types.TextDocumentIdentifier(uri)

    def edit(self, text):
        self.text = text
        self.client.diagnostics.pop(self.uri, None)
        document = types.VersionedTextDocumentIdentifier(next(self.editor.versions), self.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def settled(self):
        """The server answers a request for fixes only once it has sent all diagnostics of this text."""
        await self.fixes(types.Range(self.after(""), self.after("")))

    async def diagnostics(self):
        await self.settled()
        return await self.next_diagnostics()

    async def next_diagnostics(self):
        async with asyncio.timeout(60):
            while self.uri not in self.client.diagnostics:
                await asyncio.sleep(0.005)
        return list(self.client.diagnostics.pop(self.uri))

    def after(self, words):
        *lines, last = LINE_END.split(self.text[: self.text.index(words) + len(words)])
        return types.Position(len(lines), len(last.encode(self.editor.codec)) // self.editor.unit)

    def offset(self, position):
        start = [0, *(found.end() for found in LINE_END.finditer(self.text))][position.line]
        before = self.text[start:].encode(self.editor.codec)[: position.character * self.editor.unit]
        return start + len(before.decode(self.editor.codec))

    def within(self, span):
        return self.text[self.offset(span.start) : self.offset(span.end)]

    def edited(self, edits):
        text = self.text
        for edit in sorted(edits, key=lambda edit: -self.offset(edit.range.start)):
            text = text[: self.offset(edit.range.start)] + edit.new_text + text[self.offset(edit.range.end) :]
        return text

    async def definition(self, words):
        return await self.client.text_document_definition_async(
            types.DefinitionParams(self.id, self.after(words))
        )

    async def references(self, words, *, declarations):
        params = types.ReferenceParams(types.ReferenceContext(declarations), self.id, self.after(words))
        return await self.client.text_document_references_async(params)

    async def rename(self, words, name):
        return (
            await self.client.text_document_rename_async(types.RenameParams(self.id, self.after(words), name))
        ).changes

    async def hover(self, words):
        return await self.client.text_document_hover_async(types.HoverParams(self.id, self.after(words)))

    async def completion(self, words):
        items = await self.client.text_document_completion_async(
            types.CompletionParams(self.id, self.after(words))
        )
        return {item.label: item for item in items}

    async def fixes(self, span):
        params = types.CodeActionParams(self.id, span, types.CodeActionContext([]))
        return await self.client.text_document_code_action_async(params)


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=["visual-studio-code", "neovim"])
async def connected(request, tmp_path_factory):
    folder, client = tmp_path_factory.mktemp("projet é"), make_test_lsp_client()
    await client.start_io(sys.executable, "-P", "-m", "constrained", "lsp", "--stdio")
    params = types.InitializeParams(client_capabilities(request.param), root_uri=folder.as_uri())
    encoding = (await client.initialize_session(params)).capabilities.position_encoding
    assert encoding == {"visual-studio-code": "utf-16", "neovim": "utf-8"}[request.param]
    yield Editor(client, encoding, folder)
    await client.shutdown_session()
    await client.stop()


@pytest_asyncio.fixture(loop_scope="module")
async def editor(connected):
    yield connected
    while connected.open_files:
        file = connected.open_files.pop()
        await file.settled()
        file.client.diagnostics.pop(file.uri, None)
        file.client.text_document_did_close(types.DidCloseTextDocumentParams(file.id))
        assert await file.next_diagnostics() == []
    assert connected.client.messages == []


@every_language
@pytest.mark.parametrize("bom, newline", [("", "\n"), ("\ufeff", "\r\n")])
async def test_a_misspelled_name_is_marked_and_fixed(editor, language, bom, newline):
    source = bom + SOURCES[language].replace("\n", newline)
    file = editor.open(f"a.{language}", source)
    assert await file.diagnostics() == []
    for right, wrong in [('" word "word"', '" wrod "word"'), ("accept word", "accept wrod")]:
        file.edit(source.replace(right, wrong))
        [found] = await file.diagnostics()
        assert (file.within(found.range), found.severity) == ("wrod", types.DiagnosticSeverity.Error)
        [fix] = await file.fixes(found.range)
        assert file.edited(fix.edit.changes[file.uri]) == source
        assert list(await file.fixes(types.Range(file.after("Two"), file.after("Two")))) == []


@every_language
async def test_failing_examples_and_warnings_are_diagnostics(editor, language):
    spare = {"kbnf": 'spare ::= "a";', "gbnf": 'spare ::= "a"', "lark": 'spare: "a"'}[language]
    file = editor.open(
        f"a.{language}", SOURCES[language].replace('word: "yes"', 'word: "🐟", "no"', 1) + spare
    )
    found = [(file.within(each.range), each.code, each.severity) for each in await file.diagnostics()]
    assert found == [('"🐟"', "example", 1), ("spare", "unreachable", 2)]


async def test_a_failing_example_keeps_its_mark_until_it_has_run_again(editor):
    file = editor.open("a.kbnf", '(* accept: "b" *) start ::= "a";')
    await file.diagnostics()
    file.edit(f"\n\n{file.text}")
    [found] = await file.next_diagnostics()
    assert file.within(found.range) == '"b"'
    file.edit(file.text.replace('"a"', '"b"'))
    assert await file.diagnostics() == []


async def test_a_missing_start_rule_gets_no_fix_in_the_wrong_place(editor):
    file = editor.open("a.kbnf", 'first ::= "a";\nStart ::= first;')
    [found] = await file.diagnostics()
    assert "did you mean `Start`" in found.message and list(await file.fixes(found.range)) == []


@every_language
async def test_a_file_without_a_start_rule_gets_a_note_and_its_examples_run(editor, language):
    source = re.sub("start|root", "first", SOURCES[language])
    spare = {"kbnf": 'spare ::= "a";', "gbnf": 'spare ::= "a"', "lark": 'spare: "a"'}[language]
    file = editor.open(f"a.{language}", source.replace('word: "yes"', 'word: "maybe"', 1) + spare)
    found = [(file.within(each.range), each.code, each.severity) for each in await file.diagnostics()]
    assert found == [('"maybe"', "example", 1), ("first", "no-start", 3)]


async def test_a_burst_of_edits_ends_with_the_last_one_s_diagnostics(editor):
    file = editor.open("a.kbnf", "")
    for length in range(1, len(SOURCES["kbnf"])):
        file.edit(SOURCES["kbnf"][:length])
    file.edit("start ::= last;")
    assert [each.message for each in await file.diagnostics()] == ["no rule is named `last`"]


async def test_a_grammar_that_blows_up_leaves_the_server_alive(editor):
    file = editor.open("a.kbnf", "start ::= " + "(" * 5000 + "a" + ")" * 5000 + ";")
    assert "nest over" in (await file.diagnostics())[0].message
    assert await file.hover("sta") is None
    file.edit(SOURCES["kbnf"])
    assert await file.diagnostics() == []


@every_language
async def test_a_buffer_without_a_file_is_read_in_its_language(editor, language):
    file = editor.open("untitled:Untitled-1", SOURCES[language], language)
    assert await file.diagnostics() == []
    assert list(await file.rename('"word" wo', "term")) == ["untitled:Untitled-1"]


@every_language
async def test_definition_and_references(editor, language):
    file = editor.open(f"a.{language}", SOURCES[language])
    [definition] = await file.definition('"word" wo')
    assert (definition.uri, definition.range.start.line, file.within(definition.range)) == (
        file.uri,
        4,
        "word",
    )
    assert await file.definition('word "wo') is None
    for declarations, lines in [(False, [0, 1, 1]), (True, [0, 1, 1, 4])]:
        found = await file.references("\nword", declarations=declarations)
        assert [(each.range.start.line, file.within(each.range)) for each in found] == [
            (n, "word") for n in lines
        ]


@every_language
async def test_rename_changes_names_and_no_text(editor, language):
    file = editor.open(f"a.{language}", SOURCES[language])
    span = await file.client.text_document_prepare_rename_async(
        types.PrepareRenameParams(file.id, file.after("\nwo"))
    )
    assert file.within(span) == "word"
    expected = file.text.replace("t word", "t term").replace('" word', '" term').replace("\nword", "\nterm")
    assert file.edited((await file.rename("\nwo", "term"))[file.uri]) == expected


@every_language
async def test_a_rename_that_would_change_the_meaning_is_refused(editor, language):
    file = editor.open(f"a.{language}", SOURCES[language])
    for name, words in [
        ("root" if language == "gbnf" else "start", "already"),
        ("a b", "holds"),
        ("", "holds"),
    ]:
        with pytest.raises(JsonRpcException, match=words):
            await file.rename("\nwo", name)
    file.edit(file.text.replace('"word"', "@"))
    with pytest.raises(JsonRpcException, match="fix the errors"):
        await file.rename("\nwo", "term")


@every_language
async def test_the_outline_spans_each_rule(editor, language):
    file = editor.open(f"a.{language}", SOURCES[language])
    first, second = await file.client.text_document_document_symbol_async(types.DocumentSymbolParams(file.id))
    assert file.within(first.range).rstrip(";").endswith('"word" word')
    assert (second.name, file.within(second.selection_range)) == ("word", "word")
    assert file.within(second.range) == file.text[file.text.index("\nword") :].strip()


@every_language
async def test_completion_offers_rules_in_the_middle_of_an_edit(editor, language):
    file = editor.open(f"a.{language}", SOURCES[language].replace('"word" word', '"word" (wo'))
    items = await file.completion("(wo")
    assert len(items) == 2 and '"yes" | "no"' in items["word"].detail
    assert file.edited([items["word"].text_edit]) == file.text.replace("(wo", "(word")
    assert await file.completion('"wo') == await file.completion("Tw") == {}


@every_language
async def test_a_hover_shows_the_rule_and_its_samples_as_text(editor, language):
    file = editor.open(f"a.{language}", SOURCES[language].replace('"no"', '"```<b>"'))
    hover = await file.hover('"word" wo')
    source, samples = re.findall(r"(?s)````\w+\n(.*?)\n````", hover.contents.value)
    assert source in file.text and sorted(samples.split("\n")) == ['"```<b>"', '"yes"']
    assert file.within(hover.range) == "word"


@every_language
async def test_semantic_tokens_cover_names_strings_and_comments(editor, language):
    file = editor.open(f"a.{language}", SOURCES[language])
    data = (
        await file.client.text_document_semantic_tokens_full_async(types.SemanticTokensParams(file.id))
    ).data
    line, column, texts = 0, 0, []
    for lines, columns, length, _, _ in zip(*[iter(data)] * 5, strict=True):
        line, column = line + lines, columns + column * (lines == 0)
        texts.append(
            file.within(types.Range(types.Position(line, column), types.Position(line, column + length)))
        )
    assert texts[0] == file.text.partition("\n")[0]
    assert texts[2:6] + texts[-3:] == [f'"{ODD}"', "word", '"word"', "word", "word", '"yes"', '"no"']


@pytest.fixture(params=IMPORTS)
def project(request, editor):
    """Three files on disk, of which the last is open."""
    folder = editor.folder / request.node.name.replace("[", "-").rstrip("]")
    folder.mkdir()
    files = []
    for name, text in IMPORTS[request.param].items():
        (path := folder / f"{name}.{request.param}").write_text(text)
        files.append(File(editor, path.as_uri(), text))
    return *files[:2], editor.open(files[2].uri, files[2].text)


async def test_definition_references_and_hover_follow_imports(project):
    base, middle, top = project
    assert await top.diagnostics() == []
    words = "::= ans" if "::=" in top.text else ": ans"
    [definition] = await top.definition(words)
    assert (definition.uri, base.within(definition.range)) == (base.uri, "word")
    found = await top.references(words, declarations=False)
    assert [middle.within(each.range) for each in found if each.uri == middle.uri] == [
        "word",
        "answer",
        "answer",
    ]
    assert {each.uri for each in found} == {middle.uri, top.uri}
    assert base.text.strip() in (await top.hover(words)).contents.value
    assert set(await top.completion(words)) == {"start", "answer", "word"}


@pytest.mark.parametrize("old, words", [("word", "answer wo"), ("answer", " ans")])
async def test_rename_reaches_all_files_and_stops_at_an_alias(project, old, words):
    top = project[2]
    changes = await top.rename(words if words in top.text else ".ans", "term")
    for file in project:
        assert file.edited(changes.get(file.uri, [])) == file.text.replace(old, "term")


async def test_an_unsaved_error_in_an_import_is_shown_at_the_import(editor, project):
    base, _, top = project
    await top.diagnostics()
    editor.open(base.uri, base.text.replace('"no"', "nope"))
    found = [each for each in await top.diagnostics() if "no rule is named `nope`" in each.message]
    assert {top.within(each.range).partition(".")[0] for each in found} == {"base"} and len(found) == 1


async def test_lark_s_own_names_are_not_renamed_or_captured(editor):
    source = (
        '%import common.INT\n%import common.WORD -> NAME\nstart: pair{INT} NAME\npair{x}: x sep x\nsep: "-"\n'
    )
    file = editor.open("a.lark", source)
    assert "Samples" in (await file.hover("{IN")).contents.value
    for words, name, cause in [
        ("{IN", "NUMBER", "built in"),
        ("\nsep", "x", "already"),
        ("\nsep", "SEP", "lower"),
    ]:
        with pytest.raises(JsonRpcException, match=cause):
            await file.rename(words, name)
    assert file.edited((await file.rename("} NA", "ID"))[file.uri]) == source.replace("NAME", "ID")
