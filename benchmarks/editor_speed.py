"""How soon findings follow a keystroke in a grammar of 200 rules, in the language server and on the page.

Each keystroke lengthens a word, and the clock stops when a message quotes the whole word. The next one comes
at once, while the grammar's examples may still be running.
"""

import argparse
import asyncio
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

from check_speed import RULES, grammar
from lsprotocol import types
from playwright.sync_api import sync_playwright
from pygls.lsp.client import LanguageClient
from support.playground import playground

from constrained.authoring.diagnostics import diagnose
from constrained.authoring.drafts import Draft
from constrained.authoring.sampling import SentenceSampler
from constrained.frontends.kbnf import kbnf_rules
from constrained.printer.quoting import quoted

LAST_LINES = {
    "an error": ("spare ::= ", ";"),
    "a warning": ("", ' ::= "a";'),
    "a failing example": ('(* accept: "', '" *)'),
}
"""What stands before and after the word."""
UNTIL_SHOWN = """word => {
  const problems = document.getElementById("problems");
  const pressed = new Promise((resolve) => addEventListener("keydown", resolve, { once: true }));
  const shown = new Promise((resolve) => {
    const check = () => problems.textContent.includes(word) && requestAnimationFrame(resolve);
    new MutationObserver(check).observe(problems, { childList: true });
  });
  window.delay = Promise.all([pressed, shown]).then(([key]) => performance.now() - key.timeStamp);
}"""


def with_examples(source: str) -> str:
    """Every tenth rule gets one."""
    rules, rng = kbnf_rules(source), Random(0)
    for name in list(rules.definitions)[::10]:
        text = quoted(SentenceSampler(rules.root(name), rng).sentence()).replace("*)", r"\x2a)")
        source += f"\n(* accept {name}: {text} *)"
    return source + "\n"


def words(count: int) -> list[str]:
    """The first warms up, and is not counted."""
    return ["zz" + "z" * number for number in range(count + 1)]


def in_process(before: str, after: str, count: int) -> Iterator[float]:
    for word in words(count):
        start = time.process_time()
        Draft(Path("large.kbnf"), before + word + after).run(diagnose)
        yield 1000 * (time.process_time() - start)


async def in_language_server(before: str, after: str, count: int) -> list[float]:
    client, uri, times = LanguageClient("benchmark", "1"), "untitled:large.kbnf", []
    published: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(sys.executable, "-m", "constrained", "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "kbnf", 0, "")))
    for version, word in enumerate(words(count), 1):
        start = time.perf_counter()
        document = types.VersionedTextDocumentIdentifier(version, uri)
        change = types.TextDocumentContentChangeWholeDocument(before + word + after)
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        while not any(word in each.message for each in (await published.get()).diagnostics):
            pass
        times.append(1000 * (time.perf_counter() - start))
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return times


def on_page(before: str, after: str, count: int, chromium: str) -> Iterator[float]:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder, "large.kbnf")
        file.write_text(f"{before}z{after}", "utf-8")
        with playground(file) as address:
            page = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]).new_page()
            page.goto(address)
            page.wait_for_selector("#findings[aria-busy=false]")
            page.get_by_role("textbox", name="Format").press("ControlOrMeta+End")
            for _ in after:
                page.keyboard.press("ArrowLeft")
            for word in words(count):
                page.evaluate(UNTIL_SHOWN, word)
                page.keyboard.press("z")
                yield page.evaluate("window.delay")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=20)
    count = parser.parse_args().edits
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    source = with_examples(grammar())
    print(f"{RULES} rules; the median and the worst of {count} keystrokes, in ms\n")
    print("| the keystroke brings | language server | playground | CPU time of the findings |")
    print("|---|---:|---:|---:|")
    for title, (before, after) in LAST_LINES.items():
        case = source + before, after, count
        columns = [
            asyncio.run(in_language_server(*case)),
            list(on_page(*case, chromium)) if chromium else [],
            list(in_process(*case)),
        ]
        cells = [
            f"{statistics.median(times[1:]):.0f} / {max(times[1:]):.0f}" if times else "needs Chromium"
            for times in columns
        ]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
