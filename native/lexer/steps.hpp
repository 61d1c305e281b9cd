// The one cached function that masks are made of:
//
//     step(frontier, DFA state) -> (tokens that end inside the terminal, next frontier)
//
// It knows no grammar, so a vocabulary pays for each string body, number or key only once.
#pragma once

#include <optional>

#include "lexer/dfa.hpp"
#include "lexer/token_set.hpp"

namespace constrained {

// Where a walk of the trie starts: the nodes that hold the next byte of the tokens still in play. For the
// token `12,` and a terminal that takes `12`, the next frontier has the node of the comma.
struct Frontier {
  std::span<const uint32_t> entries;  // byte << 24 | node, ascending
  ByteSet bytes;
  uint32_t first_node;  // The least node index. It grows with each step, which orders frontiers.
  bool is_local;

  // Calls `visit(node)` for the entries whose byte is `first` to `last`.
  void for_each_node(const Trie& trie, uint8_t first, uint8_t last, auto visit) const {
    auto entry = std::ranges::lower_bound(entries, uint32_t{first} << 24);
    for (; entry != entries.end() && *entry >> 24 <= last; ++entry)
      visit(trie.nodes[*entry % TokenIndex::kMaxNodes]);
  }
};

struct Step {
  const Frontier* from;
  DfaState* state;
  const ByteSet* follow;
  const TokenSet* tokens;  // null if none
  const Frontier* next;    // null if no token goes past an end of the terminal
  // Some token or exit was reached twice, since the frontier holds both a node and one of its descendants.
  bool has_overlap = false;
  const Slice* slice = nullptr;  // The state takes all of this slice's tokens,
  bool takes_any_run = false;    // and longer runs of its characters too.
};

class Steps {
 public:
  Steps(const TokenIndex& index, Heaps& heaps, Work& work, Exprs& exprs, Dfa& dfa);

  // Where every token starts; null in a vocabulary without any.
  const Frontier* root() const { return root_; }
  const ByteSet* intern(const ByteSet& bytes);
  const ByteSet* no_bytes() const { return no_bytes_; }
  const ByteSet* all_bytes() const { return all_bytes_; }
  TokenSets& sets() { return sets_; }
  // `follow` includes each byte that may come after the terminal, and the next frontier has only those. A
  // name that no letter may follow has a tiny one. The sets are interned.
  const Step& step(const Frontier* from, DfaState* state, const ByteSet* follow);

 private:
  struct Visit {
    const TrieNode* node;
    DfaState *state, *other;
  };

  Step compute(const Frontier* from, DfaState* state, const ByteSet* follow);
  Step walk_frontier(const Frontier* from, DfaState* state, const ByteSet* follow);
  Step walk_beside_slice(const Slice& slice, size_t length, DfaState* state, const ByteSet* follow);
  std::optional<Step> from_smaller_counts(DfaState* state, const ByteSet* follow);
  std::optional<Step> from_loop(const Slice& slice, DfaState* state, const ByteSet* follow);
  Step walk_differences(const Step& base, DfaState* state, const Slice* alike_on, uint32_t alike_up_to = 0);
  std::optional<size_t> run_length(const Slice& slice, Expr* start, const ByteSet* follow);

  void begin_walk(const Frontier* from, const DfaState* state);
  void walk(const Trie& trie, const ByteSet* follow);
  void visit_entries(const Frontier* from, uint8_t first, uint8_t last, DfaState* state, DfaState* other);
  void add_tokens(const TrieNode& node);
  void add_exits(std::span<const TrieNode> children, const ByteSet* follow);
  const Frontier* intern_frontier(std::span<const uint32_t> entries);

  const TokenIndex& index_;
  Heaps& heaps_;
  Work& work_;
  Exprs& exprs_;
  Dfa& dfa_;
  TokenSets sets_;

  const ByteSet *no_bytes_, *all_bytes_;
  const Frontier* root_;

  // The walk in progress.
  bool is_local_ = false;
  std::vector<Visit> pending_;
  std::vector<TokenId> tokens_;
  std::vector<const TrieNode*> duplicated_;  // The nodes reached that have more than one token.
  std::vector<uint32_t> exits_;              // The entries of the next frontier.
  Bits bits_;
};

}  // namespace constrained
