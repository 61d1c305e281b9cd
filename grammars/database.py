"""The `sql` grammar, bound to a database's schema.

A context-free grammar can't check that an alias was declared, so `a.c` takes any `a` that is not a table.
But for `a.*` and for the name of a `WITH` query, SQLite looks up a table. Those names therefore come from a
short list, and each has a rule that also holds its declaration.
"""

import os
import re
from collections.abc import Iterable
from string import ascii_lowercase

from constrained.grammars.catalog import path

_STAR_ALIASES = [*ascii_lowercase, *(f"t{digit}" for digit in range(1, 10))]
_WITH_NAME = "cte"
_FUNCTIONS = """
    abs avg ceil ceiling char coalesce count cume_dist date datetime dense_rank exp first_value floor format
    group_concat hex ifnull iif instr json json_array json_array_length json_extract json_group_array
    json_group_object json_object json_type julianday lag last_value lead length ln log lower ltrim max min
    mod nth_value ntile nullif percent_rank pow power printf quote random rank replace round row_number rtrim
    sign sqrt strftime substr substring sum time total trim typeof unicode unixepoch upper
"""
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_KEYWORD = re.compile(r'"([a-z_]+)"i')
_NAME_ENDS = r"(?![A-Za-z0-9_\x22`])"
_REPLACED = (
    "start|join_condition|query|with|named_query|selection|result|sort_key|field|table|column|function"
)

_RULES = """
start ::= (query | with {compound selection} [ordering] [limit]) [semicolon];
query ::=
    | selection {compound selection} [ordering] [limit]
    | named_selection {compound selection} "order"i "by"i named_key {"," named_key} [limit];
with ::= "with"i with_name "as"i subquery select results from_with rest;
from_with ::= first with_table | joined with_table [join_condition];
with_table ::= with_name [["as"i] alias];
selection ::= select (results source | expressions | {result ","} all_columns rest);
named_selection ::= select {result ","} expression ["as"i] alias {"," result} source;
result ::= "*" | expression [["as"i] alias];
first ::= "from"i [relations ","];
joined ::= "from"i relations join_kind;
rest ::= {join} clauses;
join_condition ::= "on"i condition;
more ::= "." "*" {"," result};
sort_key ::= expression direction;
named_key ::= (expression | alias) direction;
field ::= [qualifier "."] column | table_column;
%keywords qualifier;
"""


def sql_for(database: str | os.PathLike[str]) -> str:
    """The `sql` grammar as KBNF text, in which only the tables, views and columns of a database can be named.

    Args:
        database: The `Path` of a SQLite file or of a SQL script, or a script's text with `CREATE TABLE`s.
    """
    from constrained.grammars.tables import read_tables  # It loads sqlite3.

    tables = read_tables(database)
    general = path("sql").read_text("utf-8")
    general = general[general.index("%ignore") :]
    names = _Names(general)
    aliases = [alias for alias in _STAR_ALIASES if alias not in map(str.lower, tables)]
    rules = {
        "table": names.rule(tables),
        "column": names.rule(dict.fromkeys(column for columns in tables.values() for column in columns)),
        "qualifier": f'#r"(?!{names.regex(tables)}{_NAME_ENDS}){_PLAIN_NAME.pattern}"',
        "function": f'#r"(?i-u)({"|".join(_FUNCTIONS.split())})"',
        "with_name": names.rule([_WITH_NAME], may_quote=False),
    }
    stars = []
    for number, name in enumerate([*tables, *aliases]):
        own = f"name_{number}"
        rules[own] = names.rule([name], may_quote=name in tables)
        declared = own if name in tables else f'(table | subquery) ["as"i] {own}'
        stars.append(f"{own} more (first {declared} | joined {declared} [join_condition])")
    rules["table_column"] = "\n    | ".join(
        f'name_{number} "." ({names.rule(columns)})' for number, columns in enumerate(tables.values())
    )
    rules["all_columns"] = "\n    | ".join(stars)
    kept = re.sub(rf"(?ms)^(?:{_REPLACED}) ::=.*?;\n", "", general)
    return kept + _RULES + "".join(f"{name} ::= {body};\n" for name, body in rules.items())


class _Names:
    """Spells names as SQLite compares them: without regard to the case of ASCII letters."""

    def __init__(self, grammar: str) -> None:
        soft = grammar[grammar.index("\nname ::=") : grammar.index("\nword ::=")]
        self._soft = set(_KEYWORD.findall(soft))
        self._reserved = set(_KEYWORD.findall(grammar)) - self._soft

    def regex(self, names: Iterable[str], *, may_quote: bool = True) -> str:
        plain, ways = [], []
        for name in names:
            if _PLAIN_NAME.fullmatch(name) and name.lower() not in self._reserved:
                plain.append(name)
            else:
                ways += [
                    _spelled(quote + name.replace(quote, quote * 2) + quote) for quote in '"`' * may_quote
                ]
        if plain:  # These share a flag and their quotes, which keeps a large schema's grammar short.
            quotes = ["", r"\x22", "`"] if may_quote else [""]
            ways += [f"{quote}(?i-u:{'|'.join(plain)}){quote}" for quote in quotes]
        return f"({'|'.join(ways)})"

    def rule(self, names: Iterable[str], *, may_quote: bool = True) -> str:
        """Where a soft keyword is expected, the lexer gives the word to it. So it is listed too."""
        keywords = (f'"{word}"i' for word in sorted(self._soft.intersection(map(str.lower, names))))
        return " | ".join([f'#r"{self.regex(names, may_quote=may_quote)}{_NAME_ENDS}"', *keywords])


def _spelled(text: str) -> str:
    def run(found: re.Match[str]) -> str:
        return f"(?i-u:{found[1]})" if found[1] else f"\\x{{{ord(found[0]):X}}}"

    return re.sub(r"(?s)([A-Za-z0-9_]+)|.", run, text)
