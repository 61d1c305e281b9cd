// A row's tokens, with the indexes that penalties read. An index is built when it is first asked for, and
// from then on reads each new token once. It keeps an undo log, so going back costs what is taken off.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "logits/suffix_automaton.hpp"

namespace constrained::logits {

// The distinct tokens from position `start` on, in order of first use, and the latest use of each.
class TokenUses {
 public:
  struct Use {
    size_t position;
    double count;  // This use counts 1, and one that is n tokens older counts decay^n.
  };

  TokenUses(size_t start, double decay) : start_(start), decay_(decay) {}

  bool has_settings(size_t start, double decay) const { return start == start_ && decay == decay_; }
  std::span<const int64_t> tokens() const { return tokens_; }
  std::span<const Use> latest() const { return latest_; }

  void catch_up(std::span<const int64_t> history);
  void truncate(size_t size);

 private:
  struct Undo {
    size_t slot;
    Use earlier;  // Its count is 0 at a token's first use.
  };

  size_t start_;
  double decay_;
  std::unordered_map<int64_t, size_t> slots_;  // A token's place in `tokens_` and `latest_`.
  std::vector<int64_t> tokens_;
  std::vector<Use> latest_;
  std::vector<Undo> log_;
};

class History {
 public:
  std::span<const int64_t> tokens() const { return tokens_; }
  // Replaces everything from `start` on. The indexes keep their work up to the first token that differs.
  void assign(size_t start, std::span<const int64_t> tokens);

  // Good until the next call.
  const TokenUses& uses(size_t start, double decay);
  // See SuffixAutomaton::followers.
  std::vector<Follower> followers(size_t shortest, size_t longest);

 private:
  std::vector<int64_t> tokens_;
  std::vector<TokenUses> uses_;
  SuffixAutomaton automaton_;
};

}  // namespace constrained::logits
