"""The terminals that `%import common` and `%import unicode` give. Each matches what Lark's does."""

_FLOAT = r"(?:[0-9]+[eE][+-]?[0-9]+|(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

LIBRARIES = {
    "common": {
        "CNAME": r"[A-Za-z_][A-Za-z0-9_]*",
        "CPP_COMMENT": r"//[^\n]*",
        "CR": r"\r",
        "C_COMMENT": r"/\*[^*]*\*+(?:[^*/][^*]*\*+)*/",
        "DECIMAL": r"[0-9]+\.[0-9]*|\.[0-9]+",
        "DIGIT": r"[0-9]",
        "ESCAPED_STRING": r'"(?:[^"\\\n]|\\.)*"',
        "FLOAT": _FLOAT,
        "HEXDIGIT": r"[0-9A-Fa-f]",
        "INT": r"[0-9]+",
        "LCASE_LETTER": r"[a-z]",
        "LETTER": r"[A-Za-z]",
        "LF": r"\n",
        "NEWLINE": r"(?:\r?\n)+",
        "NUMBER": _NUMBER,
        "SH_COMMENT": r"#[^\n]*",
        "SIGNED_FLOAT": f"[+-]?{_FLOAT}",
        "SIGNED_INT": r"[+-]?[0-9]+",
        "SIGNED_NUMBER": f"[+-]?{_NUMBER}",
        "SQL_COMMENT": r"--[^\n]*",
        "UCASE_LETTER": r"[A-Z]",
        "WORD": r"[A-Za-z]+",
        "WS": r"[ \t\f\r\n]+",
        "WS_INLINE": r"[ \t]+",
        "_EXP": r"[eE][+-]?[0-9]+",
        "_STRING_ESC_INNER": r".*?(?<!\\)(?:\\\\)*?",
        "_STRING_INNER": r".*?",
    },
    "unicode": {"WS": r"[ \t\xa0\f\r\n]+", "WS_INLINE": r"[ \t\xa0]+"},
}
