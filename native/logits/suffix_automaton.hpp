// The suffix automaton of a history: the smallest DFA of its suffixes, built online in amortized constant
// time a token. A state stands for the substrings that end at the same set of positions, so its edges are
// the tokens that have followed them. Suffix links lead from the whole history to ever shorter suffixes.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace constrained::logits {

struct Follower {
  int64_t token;
  size_t length;
};

class SuffixAutomaton {
 public:
  size_t size() const { return log_.size(); }
  void append(int64_t token);
  void truncate(size_t size);

  // The tokens that have followed the last n tokens of `history`, which is what was appended, for some n
  // from `shortest` to `longest`; each with its largest such n. In `a b c x b d a b`, c has 2 and d has 1.
  std::vector<Follower> followers(std::span<const int64_t> history, size_t shortest, size_t longest) const;

 private:
  using Id = uint32_t;
  static constexpr Id kNone = UINT32_MAX;
  static constexpr Id kRoot = 0;

  struct State {
    Id length;  // Of its longest substring.
    Id link;
    Id newest_edge = kNone;
    Id edge_count = 0;
  };
  // An edge heads two linked lists when it is added, so the newest edge is simple to remove.
  struct Edge {
    int64_t token;
    Id from, to;
    Id next_of_state, next_in_bucket;
  };
  // What one `append` found, which is enough to undo it.
  struct Undo {
    Id last, state_count, edge_count;
    Id split = kNone;             // The state that was cloned, if any.
    Id first_redirected = kNone;  // The first state whose edge was turned to the clone.
  };

  size_t bucket(Id from, int64_t token) const;
  Id find(Id from, int64_t token) const;
  void add_edge(Id from, int64_t token, Id to);
  void redirect(Id from, int64_t token, Id old_target, Id new_target);

  std::vector<State> states_{{0, kNone}};
  std::vector<Edge> edges_;
  std::vector<Id> buckets_{kNone};  // A hash table of the edges. Its size is a power of two.
  std::vector<Undo> log_;
  Id last_ = kRoot;  // The state of the whole history.
};

}  // namespace constrained::logits
