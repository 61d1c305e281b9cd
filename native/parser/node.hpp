// A grammar as the parser sees it. Each node means "match this": a terminal, or any one of its arcs.
// Nodes for counts and for sets of members get their arcs on first use.
#pragma once

#include "lexer/lexeme.hpp"

namespace constrained {

struct Node;
struct MembersSpec;
struct Progress;

struct Arc {
  Node* head;  // Match this, if there is one,
  Node* tail;  // and then this.
  bool operator==(const Arc&) const = default;
};

struct Node {
  enum Kind : uint8_t {
    kEnd,       // the empty text
    kTerminal,  // a lexeme
    kRule,      // the arcs as given
    kRepeat,    // `body`, `least` to `most` times
    kMembers,   // the rest of an object or set, after `progress`
    kAfterKey,  // the same, but first it must be told which key of the extra `extra` was just read
  };

  Kind kind;
  bool productive = true;  // It matches something. Arcs through other nodes are dropped.
  bool expanded = false;
  std::span<Arc> arcs = {};

  Lexeme* lexeme = nullptr;
  Node* body = nullptr;
  uint32_t least = 0, most = 0;
  const Progress* progress = nullptr;
  uint32_t extra = 0;

  // Scratch space of the prediction that is numbered `seen_in`.
  uint32_t call = 0;
  uint64_t seen_in = 0;
  uintptr_t first_parent = 0;
};

}  // namespace constrained
