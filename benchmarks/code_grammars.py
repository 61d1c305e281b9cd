"""Grammars of real languages, on real source files: speed beside llguidance, and agreement with Lark.

The grammars are SynCode's, and Lark's own python.lark. They are partial, so the texts are those that Lark's
LALR parser takes. `benchmarks/fetch_code` downloads the grammars and the sources.
"""

import argparse
import ctypes
import gc
import os
import random
import re
import statistics
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import lark
import numpy as np
from harness import engines
from harness.engines import Format
from harness.memory import resident_bytes
from harness.tables import print_table
from harness.tokens import Tokens
from harness.worker import Worker
from lark.indenter import PythonIndenter

ENGINES = {
    "constrained": engines.constrained,
    "llguidance": partial(engines.llguidance, step_max_items=10**7, max_items_in_row=10**5),
}  # Go exceeds its defaults.
LARGEST_FILE = 12_000
# llguidance has no priorities or lazy quantifiers. The lazy regexes are respelled for the same texts.
FOR_LLGUIDANCE = {
    r"(?m)^(\w+)\.\d+ ?:": r"\1:",
    r'/"\.\*\?"/': r'/"[^"\\n]*"/',
    r"/`\.\*\?`/": r"/`[^`\\n]*`/",
    r"\[\\s\\S\]\*\?\\\*\\/": r"([^*]|\\*+[^*\\/])*\\*+\\/",
    r"\)\*\?/": ")*/",
}


class Language(NamedTuple):
    name: str
    grammar: str
    start: str
    candidates: Iterator[str]

    def judge(self, parser: str = "lalr") -> lark.Lark:
        indenter = PythonIndenter() if self.name == "Python" else None
        return lark.Lark(self.grammar, parser=parser, start=self.start, postlex=indenter)


def languages(folder: Path, queries: Path | None, rng: random.Random) -> Iterator[Language]:
    def grammar(name: str) -> str:
        return next(folder.glob(f"syncode-*/syncode/parsers/grammars/{name}.lark")).read_text("utf-8")

    def small_files(root: Path, suffix: str) -> Iterator[str]:
        paths = sorted(path for path in root.rglob(f"*{suffix}") if "site-packages" not in path.parts)
        for path in rng.sample(paths, len(paths)):
            if path.is_file() and 200 < path.stat().st_size < LARGEST_FILE:
                yield path.read_text("utf-8", "ignore")

    archive = zipfile.ZipFile(next(path for path in folder.rglob("src.zip") if path.is_file()))
    members = [each for each in archive.infolist() if 0 < each.file_size < LARGEST_FILE]
    yield Language(
        "Java",
        grammar("java"),
        "start",
        (archive.read(each).decode(errors="ignore") for each in rng.sample(members, len(members))),
    )
    packages = (re.search(r"(?ms)^package .*", text) for text in small_files(folder / "go", ".go"))
    yield Language(
        "Go", grammar("go"), "start", (found[0] for found in packages if found and len(found[0]) > 200)
    )
    if queries:
        lines = queries.read_text("utf-8").splitlines()
        yield Language("SQL", grammar("sql"), "start", iter(rng.sample(lines, len(lines))))
    python = (Path(lark.__file__).parent / "grammars" / "python.lark").read_text("utf-8")
    yield Language("Python", python, "file_input", small_files(Path(os.__file__).parent, ".py"))


def parses(judge: lark.Lark, text: str) -> bool:
    try:
        judge.parse(text)
    except (lark.LarkError, IndexError, AssertionError):  # The last two come from the indenter.
        return False
    return True


def prepare(engine: str, texts: list[str]) -> Callable[[str], Any]:
    tokens = Tokens()
    compile_format, encoded = ENGINES[engine](tokens), list(map(tokens.encode, texts))
    engines.first_mask(compile_format, Format(lark='start: "a"'))  # Pays for late imports.

    def measure(grammar: str) -> tuple[float, list[list[float] | None], float]:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # Free memory would otherwise hide what the engine adds.
        before = resident_bytes()
        start, first = engines.first_mask(compile_format, Format(lark=grammar))
        steps: list[list[float] | None] = []
        for ids in encoded:
            times: list[float] = []
            steps.append(times if start().follow(ids, times) else None)
        return first, steps, (resident_bytes() - before) / 1e6

    return measure


def speed(language: Language, texts: list[str], runs: int) -> list[list[Any]]:
    """Each run has a new process, so no mask is cached beforehand. Figures are the medians of the runs."""
    grammar = language.grammar
    for pattern, replacement in FOR_LLGUIDANCE.items():
        grammar = re.sub(pattern, replacement, grammar)
    # Without this option, llguidance takes no comment before a file's first lexeme.
    grammar = '%llguidance {"allow_initial_skip": true}\n' + grammar
    results: dict[str, list[Any]] = {engine: [] for engine in ENGINES}
    for _ in range(runs):
        for engine in ENGINES:
            with Worker(partial(prepare, engine, texts)) as worker:
                results[engine].append(worker.ask(grammar, 600))
    common = [at for at in range(len(texts)) if all(each[0][1][at] for each in results.values())]

    def figures(first: float, steps: list[list[float]], megabytes: float) -> list[float]:
        times = [time for at in common for time in steps[at]]
        return [first / 1000, statistics.mean(times), float(np.percentile(times, 99)), megabytes]

    medians = {engine: np.median([figures(*run) for run in each], axis=0) for engine, each in results.items()}
    ratios = [f"{ratio:.2f}x" for ratio in medians["constrained"][:3] / medians["llguidance"][:3]]
    rows = [
        [f"{language.name}, {engine}", len(common), *(f"{value:,.1f}" for value in medians[engine])]
        for engine in ENGINES
    ]
    return [*rows, [f"{language.name}, ratio", "", *ratios, ""]]


def agreement(language: Language, texts: list[str], walks: int, rng: random.Random) -> list[Any]:
    from constrained import FormatterBuilder, TokenRejected

    tokens, f = Tokens(), FormatterBuilder()
    f.append_str(f"{f.grammar(language.grammar, language.start, syntax='lark')}")
    vocabulary = tokens.vocabulary()
    start, taken = f.build(vocabulary), 0
    for text in texts:
        try:
            (formatter := start.clone()).accept_bytes(text.encode())
            taken += formatter.can_stop()
        except TokenRejected:
            pass
    # Uniform draws would spend the budget in one name. These favour the tokens of the real texts.
    weights = np.full(tokens.size, 1e-3)
    weights[
        [token for text in texts for token in tokens.encode(re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text))]
    ] = 1
    weights[[token for token, data in enumerate(tokens.bytes) if len(data) == 1 and not data.isalnum()]] = 5
    start, row, sentences = f.build(vocabulary, max_tokens=60), np.zeros(tokens.size // 32, np.int32), []
    for _ in range(walks):
        formatter = start.clone()
        while not formatter.is_completed():
            formatter.fill_bitmask(row)
            totals = np.cumsum(weights * np.unpackbits(row.view(np.uint8), bitorder="little"))
            formatter.accept_token(int(np.searchsorted(totals, rng.random() * totals[-1], "right")))
        sentences.append(formatter.text)
    lalr = language.judge()
    refused = [text for text in sentences if not parses(lalr, text)]
    earley = language.judge("earley") if refused else lalr
    parsed = walks - sum(not parses(earley, text) for text in refused)
    return [
        language.name,
        f"{taken} of {len(texts)}",
        f"{walks - len(refused)} of {walks}",
        f"{parsed} of {walks}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["speed", "agreement"])
    parser.add_argument("--folder", type=Path, default=Path("build/code"), help="as fetch_code leaves it")
    parser.add_argument("--queries", type=Path, help="SQL, one query on each line, such as Spider's")
    parser.add_argument("--only", nargs="+", metavar="LANGUAGE")
    parser.add_argument("--texts", type=int, default=20)
    parser.add_argument("--walks", type=int, default=500)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, rows = random.Random(arguments.seed), []
    for language in languages(arguments.folder, arguments.queries, rng):
        if language.name not in (arguments.only or [language.name]):
            continue
        if arguments.measure == "speed" and language.name == "Python":
            continue  # llguidance has no indentation.
        texts = list(islice(filter(partial(parses, language.judge()), language.candidates), arguments.texts))
        if arguments.measure == "speed":
            rows += speed(language, texts, arguments.runs)
        else:
            rows.append(agreement(language, texts, arguments.walks, rng))
    if arguments.measure == "speed":
        print_table(
            ["", "texts", "compile and first mask, ms", "cold mean, µs", "cold p99, µs", "added MB"], rows
        )
    else:
        print_table(
            ["grammar", "real files taken", "walks that LALR parses", "that LALR or Earley parses"], rows
        )


if __name__ == "__main__":
    main()
