// The lexer layer's automaton, for the Python code that builds parse trees, samples and converts grammars.
#pragma once

#include <nanobind/nanobind.h>

namespace constrained {

void bind_lexer_table(nanobind::module_& module);

}  // namespace constrained
