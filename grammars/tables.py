"""The tables and views of a SQLite file or a SQL script, with their columns, as SQLite itself reads them."""

import codecs
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from constrained.errors import GrammarError

_SQLITE_HEADER = b"SQLite format 3\0"
_BLANKS = re.compile(r"(?:[\s\ufeff]|--[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_STATEMENT = re.compile(r"""(?:[^;'"`/-]+|'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/|[^;])*+;?""", re.DOTALL)
_DEFINES_TABLES = re.compile(
    r"(?:create|alter|drop)\s+(?:temp\w*\s+|virtual\s+)?(?:table|view)\b", re.IGNORECASE
)
_FILE_NAME = re.compile(r"\S+\.(?:db|sqlite3?|sql)", re.IGNORECASE)
_MOST_STEPS = 10_000_000
_TABLES = """
    SELECT name FROM (SELECT * FROM sqlite_master UNION ALL SELECT * FROM sqlite_temp_master)
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'
"""


def read_tables(database: str | os.PathLike[str]) -> dict[str, list[str]]:
    if isinstance(database, str):
        if _FILE_NAME.fullmatch(database):
            raise GrammarError(f"a str is the text of a SQL script; for a file, pass Path({database!r})")
        return _of_script(database, None)
    file = os.fspath(database)
    try:
        with open(file, "rb") as stream:
            if (head := stream.read(len(_SQLITE_HEADER))) != _SQLITE_HEADER:
                is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
                return _of_script((head + stream.read()).decode("utf-16" if is_wide else "utf-8-sig"), file)
        with closing(sqlite3.connect(f"{Path(file).resolve().as_uri()}?mode=ro", uri=True)) as connection:
            return _tables(connection, file)
    except UnicodeDecodeError:
        raise GrammarError("this is neither a SQLite database nor a script in UTF-8", file=file) from None
    except (OSError, sqlite3.Error) as error:
        raise GrammarError(f"can't be read: {getattr(error, 'strerror', error)}", file=file) from None


def _of_script(script: str, file: str | None) -> dict[str, list[str]]:
    """Runs only the statements that define tables and views, on an empty database in memory."""
    with closing(sqlite3.connect(":memory:")) as connection:
        for offset, statement in _definitions(script):
            try:
                connection.set_progress_handler(lambda: 1, _MOST_STEPS)
                connection.execute(statement)
            except (sqlite3.Error, ValueError) as error:
                reason = f"SQLite can't run this statement: {error}"
                raise GrammarError(reason, source=script, offset=offset, file=file) from None
        return _tables(connection, file)


def _definitions(script: str) -> Iterator[tuple[int, str]]:
    for statement in _STATEMENT.finditer(script):
        blanks = _BLANKS.match(script, statement.start())
        if blanks and _DEFINES_TABLES.match(script, blanks.end(), statement.end()):
            yield blanks.end(), script[blanks.end() : statement.end()]


def _tables(connection: sqlite3.Connection, file: str | None) -> dict[str, list[str]]:
    tables = {}
    for (name,) in connection.execute(_TABLES).fetchall():
        try:
            columns = connection.execute("SELECT name FROM pragma_table_xinfo(?) WHERE hidden != 1", [name])
            tables[name] = [column for (column,) in columns]
        except sqlite3.Error as error:
            raise GrammarError(f"the columns of {name} can't be read: {error}", file=file) from None
    if not tables:
        raise GrammarError("the database has no tables; a script needs CREATE TABLE statements", file=file)
    return tables
