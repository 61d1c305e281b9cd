// Lets the capture parser see that two scans of one text have met.
#pragma once

namespace constrained {

// States are hash-consed, so two handles to the same state accept the same continuations.
template <class Handle>
bool same_state(const Handle& first, const Handle& second) {
  return first.state == second.state;
}

}  // namespace constrained
