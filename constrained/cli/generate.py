"""`constrained generate`: a model's answer to a prompt, under a grammar."""

import argparse

from constrained.authoring.document import start_state
from constrained.cli.grammar_arguments import (
    add_grammar_arguments,
    checked_text,
    count,
    documents,
    errors_as,
    write,
)
from constrained.cli.model_arguments import add_model_arguments, remote_model
from constrained.cli.status import Failure, Misuse
from constrained.errors import ConstrainedError
from constrained.extraction.answering import Question, Settings, in_order
from constrained.extraction.hosts import responder_for, text_model
from constrained.generation import Message, Request, stream
from constrained.generation.model import answer_prompt
from constrained.sampling import Sampler


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grammar_arguments(parser, whitespace="spaced")
    parser.add_argument("prompt", type=checked_text, metavar="PROMPT", help="what to ask the model")
    parser.add_argument("--max-tokens", type=count, default=512, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--temperature", type=float, default=0.0, metavar="T", help="default: 0, the likeliest"
    )
    parser.add_argument("--seed", type=count, metavar="S", help="the same seed gives the same answer")
    add_model_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    [document] = documents(arguments)
    with errors_as(Misuse):
        start_state(document.root)  # A broken grammar should not wait for the model.
    try:
        sampler = Sampler(temperature=arguments.temperature, seed=arguments.seed)
    except ValueError as error:
        raise Misuse(error) from None
    chat: list[Message] = [{"role": "user", "content": arguments.prompt}]
    if remote := remote_model(arguments):
        try:
            settings = Settings(arguments.max_tokens, "raise", retries=0, jump_forward=False, limits=None)
            text = _remote_answer(remote, Question(chat, document.builder(), settings, sampler))
        except (ConstrainedError, ValueError) as error:
            raise Failure(error) from None
        write(text if text.endswith("\n") else f"{text}\n")
        return 0
    try:
        model = text_model(arguments.model)
    except (ImportError, OSError, ValueError) as error:
        raise Misuse(f"cannot load the model {arguments.model!r}: {error}") from None
    with errors_as(Failure):
        formatter = document.builder().build(model.vocabulary)
        prompt = answer_prompt(model, chat)
        request = Request(prompt, formatter=formatter, sampler=sampler, max_tokens=arguments.max_tokens)
        try:
            for chunk in stream(model, request):
                write(chunk.text)
        except ValueError as error:  # Such as a prompt that is too long for the model.
            raise Failure(error) from None
    write("" if formatter.text.endswith("\n") else "\n")
    if not formatter.is_completed():
        raise Failure("the answer was cut off before it ended; allow more with --max-tokens")
    return 0


def _remote_answer(model: object, question: Question) -> str:
    """It is not streamed, since a server's answer may yet be refused, and asked for again."""
    responder = responder_for(model)
    (job,) = in_order(responder, [responder.reply(question, lambda _: None)], 1)
    return job.result().text
