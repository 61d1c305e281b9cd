"""The default engine: the C++ core, with one cache for all the grammars of a vocabulary."""

from constrained.engines import State
from constrained.errors import GrammarError
from constrained.grammar.nodes import Node
from constrained.grammar.simplify import simplify
from constrained.limits import Limits
from constrained.vocabulary import Vocabulary


def start_state(grammar: Node, vocabulary: Vocabulary, limits: Limits) -> State:
    state = vocabulary._cache.compile(simplify(grammar), limits.engine_work, limits.cache_bytes)
    if state is None:
        raise GrammarError("no text matches this format")
    return state
