"""Fuzzes one target: `fuzz/sanitized fuzzer fuzz/run.py TARGET SECONDS [libFuzzer's options]`.

The corpus grows in build/fuzz/TARGET. An input that fails is saved as build/fuzz/TARGET-*; once the
fault is fixed, move it to fuzz/found/TARGET/, where the tests replay it.
"""

import sys

import atheris
import seeds

with atheris.instrument_imports(include=["constrained"]):
    # Atheris's finder must come before the editable install's, or it is never asked.
    sys.meta_path.sort(key=lambda finder: type(finder).__name__ != "AtherisMetaPathFinder")
    from targets import TARGETS


def main(name, seconds, *options):
    corpus = seeds.ROOT / "build" / "fuzz" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds.seeds(name)):
        (corpus / f"seed-{number}").write_bytes(seed)
    if words := seeds.words(name):
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
        corpus.with_suffix(".dict").write_text("".join(f'"{word}"\n' for word in escaped))
        options = (f"-dict={corpus}.dict", *options)
    arguments = [
        sys.argv[0],
        f"-max_total_time={seconds}",
        f"-artifact_prefix={corpus}-",
        "-max_len=600",
        "-len_control=10",
        "-rss_limit_mb=3000",
        "-timeout=30",
        "-print_final_stats=1",
        *options,
        str(corpus),
    ]
    atheris.Setup(arguments, TARGETS[name])
    atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nThe targets are {', '.join(TARGETS)}.")
    main(*sys.argv[1:])
