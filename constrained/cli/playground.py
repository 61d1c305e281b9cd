"""`constrained playground`: a page on which to write a format, with live feedback."""

import argparse
import os
import socket
import threading
import webbrowser
from pathlib import Path

from constrained import grammars
from constrained.cli.grammar_arguments import count, errors_as
from constrained.cli.status import Misuse, needing_extra
from constrained.extraction.hosts import DEFAULT_MODEL
from constrained.playground.files import EditedFile

_USUAL_PORT = 8642
"""A browser keeps unsaved work by port, so each run prefers the same one."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="a grammar, a JSON Schema or a .regex file, which need not exist yet; or a built-in grammar",
    )
    parser.add_argument("--port", type=count, metavar="N", help=f"default: {_USUAL_PORT}, or else a free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument("--model", metavar="NAME", help=f"the model to run (default: {DEFAULT_MODEL})")
    parser.add_argument("--tokenizer", metavar="NAME", help="the tokens of the mask (default: the model's)")


def run(arguments: argparse.Namespace) -> int:
    with needing_extra("editor"):
        from constrained.playground.server import Playground, serve
    file = None if arguments.file is None else _opened(arguments.file)
    playground = Playground(file, model=arguments.model, tokenizer=arguments.tokenizer)
    with _listening(arguments.port) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        print(f"The playground is at {address} (Ctrl-C stops it)", flush=True)
        if not arguments.no_browser:  # Opening some browsers blocks until they quit.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        serve(playground, listener)
    return 0


def _opened(name: str) -> EditedFile:
    if name in grammars.NAMES and not os.path.isfile(name):
        return EditedFile(grammars.path(name), is_built_in=True)
    if os.path.exists(name) and not os.path.isfile(name):
        raise Misuse(f"{name} is not a file")
    if not os.path.isdir(Path(name).parent):
        raise Misuse(f"there is no folder {Path(name).parent}")
    file = EditedFile(Path(name).absolute())
    with errors_as(Misuse):
        file.read()
    return file


def _listening(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", _USUAL_PORT if port is None else port))
    except OverflowError:
        raise Misuse("a port is a number up to 65535") from None
    except OSError as error:
        if port is None:
            return _listening(0)
        raise Misuse(f"can't listen on port {port}: {os.strerror(error.errno or 0)}") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms for the ACK of its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
