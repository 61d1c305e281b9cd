"""One editor's open files, and the diagnostics that follow them."""

import asyncio
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from constrained.authoring.checker import Checker
from constrained.authoring.diagnostics import Diagnosis, Diagnostic
from constrained.authoring.drafts import GRAMMAR_LANGUAGES, LANGUAGES, real_path
from constrained.authoring.references import Project
from constrained.authoring.symbols import Index
from constrained.authoring.worker import Worker
from constrained.lsp.positions import Positions, plain_text

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}


class Session(LanguageServer):
    def __init__(self) -> None:
        super().__init__("constrained", version("constrained-llm"), types.TextDocumentSyncKind.Full)
        self.checks, self.lookups = Checker(), Worker()
        self.diagnoses: dict[str, asyncio.Task[Diagnosis]] = {}
        """The latest for each open file, which may not have finished."""

    def path(self, uri: str) -> Path:
        """The file of an open document. Without a known suffix, it gets that of its language."""
        file = to_fs_path(uri) if uri.startswith("file:") else None
        path = real_path(file or quote(uri, safe=""))
        language = self.workspace.get_text_document(uri).language_id
        if path.suffix.lower() not in LANGUAGES and language in GRAMMAR_LANGUAGES:
            return path.with_name(f"{path.name}.{language}")
        return path

    def project(self) -> Project:
        texts = {self.path(uri): plain_text(self._source(uri)) for uri in self.diagnoses}
        roots = [folder.uri for folder in self.workspace.folders.values()] or [self.workspace.root_uri]
        return Project(texts, [Path(path) for uri in roots if uri and (path := to_fs_path(uri))])

    def positions(self, uri: str) -> Positions:
        return Positions(self._source(uri), self._encoding)

    def place_of(self, index: Index) -> tuple[str, Positions]:
        """The URI and the positions of an indexed file. An open one keeps the URI that the editor gave it."""
        uri = next((uri for uri in self.diagnoses if self.path(uri) == index.path), None)
        bom = "\ufeff" if uri and self._source(uri).startswith("\ufeff") else ""
        return uri or index.path.as_uri(), Positions(bom + index.text, self._encoding)

    def changed(self, uri: str) -> None:
        """Checks a file, and then those that import it."""
        self._diagnose(uri)
        self.recheck_importers(self.path(uri))

    def closed(self, uri: str) -> None:
        if task := self.diagnoses.pop(uri, None):
            task.cancel()
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        self.recheck_importers()

    def recheck_importers(self, of: Path | None = None) -> None:
        """Checks the files that may import this one; for None, those that may import any."""
        for uri, task in list(self.diagnoses.items()):
            imports = task.result().imports if task.done() else None
            if self.path(uri) != of and (imports is None or (str(of) in imports if of else imports)):
                self._diagnose(uri)

    def shutdown(self) -> None:
        self.checks.close()
        self.lookups.close()
        super().shutdown()  # type: ignore[no-untyped-call]

    @property
    def _encoding(self) -> str:
        return str(types.PositionEncodingKind(self.workspace.position_encoding or "utf-16").value)

    def _source(self, uri: str) -> str:
        return self.workspace.get_text_document(uri).source

    def _diagnose(self, uri: str) -> None:
        if outdated := self.diagnoses.get(uri):
            outdated.cancel()
        self.diagnoses[uri] = asyncio.create_task(self._check(uri))

    async def _check(self, uri: str) -> Diagnosis:
        draft = self.project().draft(self.path(uri))
        diagnosis = await self.checks.diagnose(draft)
        self._publish(uri, diagnosis)
        if diagnosis.examples:
            examples = (await self.checks.run_examples(draft)).examples
            if examples != diagnosis.examples:
                diagnosis.examples = examples
                self._publish(uri, diagnosis)
        return diagnosis

    def _publish(self, uri: str, diagnosis: Diagnosis) -> None:
        positions, text_version = self.positions(uri), self.workspace.get_text_document(uri).version
        diagnostics = [as_protocol(diagnostic, positions) for diagnostic in diagnosis.diagnostics]
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, text_version))


def as_protocol(diagnostic: Diagnostic, positions: Positions) -> types.Diagnostic:
    return types.Diagnostic(
        positions.range(diagnostic.start, diagnostic.end),
        diagnostic.message,
        _SEVERITIES[diagnostic.severity],
        diagnostic.code,
        source="constrained",
        tags=[types.DiagnosticTag.Unnecessary] if diagnostic.code in ("unreachable", "replaced") else None,
    )
