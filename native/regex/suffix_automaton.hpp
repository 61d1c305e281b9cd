// The smallest automaton whose paths from state 0 are a text's substrings. It is built in linear time.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

namespace constrained {

class SuffixAutomaton {
 public:
  explicit SuffixAutomaton(std::u32string_view text) : states_(1) {
    states_.reserve(2 * text.size() + 1);
    uint32_t whole = 0;
    for (char32_t character : text) whole = extend(whole, character);
  }

  const std::map<char32_t, uint32_t>& edges(uint64_t state) const { return states_[state].edges; }

  // About how much memory it takes, with the allocator's overhead.
  size_t bytes() const {
    size_t total = states_.capacity() * sizeof(State);
    for (const State& state : states_) total += state.edges.size() * 6 * sizeof(void*);
    return total;
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct State {
    uint32_t length = 0;      // of the longest substring that leads here
    uint32_t suffix = kNone;  // the state of its longest suffix that also occurs elsewhere
    std::map<char32_t, uint32_t> edges;
  };

  uint32_t add(State state) {
    states_.push_back(std::move(state));
    return static_cast<uint32_t>(states_.size() - 1);
  }

  uint32_t extend(uint32_t whole, char32_t character) {
    uint32_t longer = add({states_[whole].length + 1, 0, {}}), from = whole;
    while (from != kNone && states_[from].edges.emplace(character, longer).second)
      from = states_[from].suffix;
    if (from == kNone) return longer;
    uint32_t reached = states_[from].edges[character], suffix = reached;
    if (states_[reached].length != states_[from].length + 1) {
      suffix = add({states_[from].length + 1, states_[reached].suffix, states_[reached].edges});
      states_[reached].suffix = suffix;
      for (; from != kNone && states_[from].edges[character] == reached; from = states_[from].suffix) {
        states_[from].edges[character] = suffix;
      }
    }
    states_[longer].suffix = suffix;
    return longer;
  }

  std::vector<State> states_;
};

}  // namespace constrained
