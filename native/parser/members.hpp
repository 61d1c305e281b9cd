// The members of a JSON object or set, in a given or any order, under counts and clauses.
//
// A *slot* is a named member that comes at most once. An *extra* is a family of members, such as
// `additionalProperties` or a set's items. A *clause* is a condition that some member, or some slot's
// absence, must satisfy: `dependentRequired: {a: [b]}` is the clause "a is absent, or b is present".
//
// Written out, such a grammar needs a rule for each subset of the slots. So a node is made only when the
// output reaches it. It stands for the progress so far, and the invariant is that the object can still be
// finished from every node.
#pragma once

#include <deque>
#include <optional>

#include "parser/node.hpp"

namespace constrained {

// Mirrors `Members` in the IR.
struct MembersSpec {
  using Clauses = std::vector<uint32_t>;
  struct Option {
    Node* body;
    Clauses satisfies;
  };
  struct Slot {
    Node* key;
    std::vector<Option> options;
    bool required;
    Clauses absence_satisfies;
  };
  struct Extra {
    Node* key;
    std::vector<Option> options;
    uint32_t capacity;  // kUnbounded where keys may repeat
  };
  // A way to satisfy a clause: an option of a slot or extra, or else a slot's absence.
  struct Candidate {
    uint32_t member;  // The slots are numbered first, and then the extras.
    const Option* option;
  };

  std::vector<Slot> slots;
  std::vector<Extra> extras;
  Node* separator;
  uint32_t ordered, least, most, clauses;
  std::vector<std::vector<Candidate>> candidates = {};  // by clause
};

// For the budget's plans: which unseen keys they write where many are needed. It changes no language.
enum class KeyBatch : uint8_t { kFirst, kSecond };

// What is left to write. Equal ones share a node.
struct Progress {
  enum Phase : uint32_t { kFirst, kAfterMember, kAfterSeparator };
  struct Keys {
    Expr* seen;     // A trie of the keys so far: their values if all are strings, or else canonical JSON.
    uint64_t left;  // How many more keys the extra has room for.
    bool operator==(const Keys&) const = default;
  };

  const MembersSpec* spec;
  Phase phase;
  uint32_t count;            // of members; with no maximum it stops at `least`, so that states recur
  uint32_t next_ordered;     // The ordered slots before this one are settled.
  uint32_t required, room;   // unsettled slots that must, and that can, still be written
  std::span<uint32_t> bits;  // a bit for each satisfied clause, and then for each unordered slot used
  std::span<Keys> keys;      // by extra
  KeyBatch batch = KeyBatch::kFirst;

  bool bit(size_t at) const { return bits[at / 32] >> at % 32 & 1; }
  void set_bit(size_t at) { bits[at / 32] |= 1u << at % 32; }
  size_t slot_bit(uint32_t slot) const { return spec->clauses + slot - spec->ordered; }
  bool is_settled(uint32_t slot) const {
    return slot < spec->ordered ? slot < next_ordered : bit(slot_bit(slot));
  }
  void satisfy(const MembersSpec::Clauses& clauses) {
    for (uint32_t clause : clauses) set_bit(clause);
  }
};

// A Progress that can be changed without touching the one that it was copied from.
class MutableProgress : public Progress {
 public:
  MutableProgress(const Progress& source) { *this = source; }
  MutableProgress(const MutableProgress& source) : MutableProgress(static_cast<const Progress&>(source)) {}
  MutableProgress& operator=(const MutableProgress& source) {
    return *this = static_cast<const Progress&>(source);
  }
  MutableProgress& operator=(const Progress& source) {
    Progress::operator=(source);
    own_bits_.assign(source.bits.begin(), source.bits.end());
    own_keys_.assign(source.keys.begin(), source.keys.end());
    bits = own_bits_;
    keys = own_keys_;
    return *this;
  }

 private:
  std::vector<uint32_t> own_bits_;
  std::vector<Keys> own_keys_;
};

// feasibility.cpp
bool is_usable(const MembersSpec::Slot& slot);
// Whether more members can be chosen so that counts and clauses hold; with `at_least_one`, some must be.
bool can_complete(const Progress& progress, bool at_least_one, Work& work);
// How many clauses would fail if nothing but the required members were still written.
uint32_t unmet_clauses(const Progress& progress);
bool can_end(const Progress& progress);

class Members {
 public:
  Members(Pool& pool, Exprs& exprs, Dfa& dfa, Work& work, Node* end)
      : pool_(pool), exprs_(exprs), dfa_(dfa), work_(work), end_(end), table_(pool) {}

  // Makes `node` the start of these members.
  void define(Node* node, MembersSpec spec);
  // Whether the start matches anything, given what is known to be productive so far.
  bool is_productive(Node* start);
  std::vector<Arc> arcs(const Node* node);
  // What a kAfterKey node stands for, given its key. With no key given, none is added to those seen.
  Node* after_key(const Node* node, std::optional<std::string_view> key, KeyBatch batch = KeyBatch::kFirst);
  Expr* unseen_keys(const Progress& progress, uint32_t extra);

  // These intern their nodes, so that every way to reach a key leads to the same parser state.
  Node* node_for(const Progress& progress, Node::Kind kind = Node::kMembers, uint32_t extra = 0);
  Node* choice_of(std::span<const Arc> arcs);

 private:
  const Progress* keep(const Progress& progress);
  void add_slot_arcs(const Progress& before, uint32_t slot, std::vector<Arc>& arcs);
  void add_extra_arcs(const Progress& before, uint32_t extra, std::vector<Arc>& arcs);
  Node* values(const Progress& after_key, std::span<const MembersSpec::Option> options);

  Pool& pool_;
  Exprs& exprs_;
  Dfa& dfa_;
  Work& work_;
  Node* end_;
  std::deque<MembersSpec> specs_;
  InternTable<Node> table_;
};

}  // namespace constrained
