"""`constrained explain`: the mask that a model would get after some text."""

import argparse

from constrained.authoring.matching import Matcher, mismatch_error
from constrained.authoring.stepping import Tokenizer, shown_token
from constrained.authoring.tokenizer_files import BYTES, load_tokenizer
from constrained.cli.grammar_arguments import (
    add_grammar_arguments,
    checked_text,
    count,
    documents,
    errors_as,
    write,
)
from constrained.cli.status import Failure, Misuse
from constrained.printer.quoting import quoted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grammar_arguments(parser)
    parser.add_argument("--prefix", type=checked_text, default="", metavar="TEXT", help="the output so far")
    parser.add_argument(
        "--tokenizer",
        metavar="NAME",
        help="a model on the Hub, its folder, or a .json, .model or .gguf file (default: single bytes)",
    )
    parser.add_argument("--limit", type=count, default=30, metavar="N", help="tokens to list (default: 30)")


def run(arguments: argparse.Namespace) -> int:
    [document] = documents(arguments)
    with errors_as(Misuse):
        matcher = Matcher(document.root, None if document.is_schema else document.rules)
    if not matcher.can_begin(arguments.prefix) and (mismatch := matcher.mismatch(arguments.prefix)):
        write(f"{mismatch_error(mismatch, arguments.prefix, '--prefix')}\n")
        return 1
    tokenizer = _tokenizer(arguments.tokenizer)
    vocabulary = tokenizer.vocabulary
    with errors_as(Failure):
        formatter = document.builder().build(vocabulary)
        if not document.is_schema and any(rules.tokens for rules in document.rules.with_modules()):
            for token in tokenizer.read(arguments.prefix, formatter):
                formatter.accept_token(token)
        else:
            formatter.accept_bytes(arguments.prefix.encode())
        mask = formatter.get_allowed_tokens_since_last_computation()
    special = [
        each for each in mask if each not in vocabulary.tokens and each not in vocabulary.eos_token_ids
    ]
    allowed = [each for each in mask if each in vocabulary.tokens]
    forced = formatter.forced_bytes()
    write(f"may stop: {'must' if formatter.is_completed() else 'yes' if formatter.can_stop() else 'no'}\n")
    write(f"forced text: {_shown(forced) if forced else 'none'}\n")
    if special:
        names = (shown_token(vocabulary, token).text for token in special[: arguments.limit])
        write(f"special tokens: {' '.join(names)}{' ...' * (len(special) > arguments.limit)}\n")
    write(f"allowed tokens: {len(allowed)} of {len(vocabulary.tokens)}\n")
    write(
        "".join(f"{token:>8}  {_shown(vocabulary.tokens[token])}\n" for token in allowed[: arguments.limit])
    )
    if len(allowed) > arguments.limit:
        write(f"and {len(allowed) - arguments.limit} more; --limit lists them\n")
    return 0


def _tokenizer(name: str | None) -> Tokenizer:
    if name is None:
        return Tokenizer(BYTES, str.encode)
    try:
        return Tokenizer(*load_tokenizer(name))
    except ImportError as error:
        package = "llama-cpp-python" if error.name == "llama_cpp" else error.name
        raise Misuse(f"this tokenizer needs a package that is missing: pip install {package}") from None
    except Exception as error:  # The tokenizers package raises nothing narrower.
        raise Misuse(f"the tokenizer {name} can't be loaded: {error}") from None


def _shown(data: bytes) -> str:
    try:
        return quoted(data.decode())
    except UnicodeDecodeError:
        return repr(data)
