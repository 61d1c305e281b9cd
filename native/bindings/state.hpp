// `State`, a point in an output as Python holds it, and `fill_bitmasks`.
#pragma once

#include <nanobind/nanobind.h>

#include "memory/format.hpp"

namespace constrained {

void bind_state(nanobind::module_& module);

}  // namespace constrained
