"""Print any grammar of the IR as KBNF."""
