// The parser's states are Earley sets, with one change. An Earley item records the position at which its
// rule began, to look up who waits for it there. Ours points to those who wait directly: to a *context*,
// a node of a graph-structured stack. In `[[12`, the number's context reads "the rest of an array, then the
// rest of an array, then the end".
//
// Contexts and states are hash-consed and hold no position, so a state depends only on what may still
// follow. It recurs along a list or a string, its mask can be cached, and a clone only copies a pointer.
#pragma once

#include "lexer/token_set.hpp"
#include "parser/node.hpp"

namespace constrained {

struct Context;
struct State;

struct Frame {
  Node* node;       // Match this,
  Context* parent;  // and then go on in this context. Null means the frame's own: left recursion.
  auto operator<=>(const Frame&) const = default;
};

// All that may follow some part of the grammar: any one of the frames.
struct Context {
  std::span<const Frame> frames;
  bool wants_key = false;                       // The part is a distinct key: a frame is kAfterKey.
  std::atomic<const State*> closure = nullptr;  // The Earley closure: the state once the part has ended.
};

// The bytes so far of a key that must differ from the others in its object or set, last first.
struct Key {
  const Key* before;
  uint8_t byte;
};

inline std::string spelled(const Key* key) {
  std::string bytes;
  for (; key; key = key->before) bytes.push_back(static_cast<char>(key->byte));
  return {bytes.rbegin(), bytes.rend()};
}

// A terminal in progress, and what follows it. Other Earley items exist only during a closure.
struct Item {
  DfaState* dfa_state;
  Context* context;
  const Key* key = nullptr;  // only if the context wants it
  auto operator<=>(const Item&) const = default;
};

using Mask = std::span<const TokenSet* const>;  // The union of these sets; dense ones come first.

struct State {
  std::span<const Item> items;  // Each can take another symbol.
  bool can_stop;
  mutable std::atomic<const Mask*> mask = nullptr;
};

// Interns contexts, keys and states. Only `find` works without the arena's lock.
class States {
 public:
  explicit States(Pool& pool) : pool_(pool), contexts_(pool), keys_(pool), states_(pool) {}

  // The context of the whole grammar: when it is resumed, the output is a sentence.
  Context* top() { return &top_; }

  void fill(Context* context, std::span<const Frame> frames) {
    assert(std::ranges::all_of(frames, [](Frame frame) { return frame.node->productive; }));
    context->frames = pool_.copy(frames);
    context->wants_key =
        std::ranges::any_of(frames, [](Frame frame) { return frame.node->kind == Node::kAfterKey; });
  }

  Context* context(std::vector<Frame>& frames) {
    if (frames.size() == 1 && frames[0].node->kind == Node::kEnd && frames[0].parent) return frames[0].parent;
    sort_unique(frames);
    return contexts_.intern(
        Hash().add_all(frames),
        [&](const Context& known) { return std::ranges::equal(known.frames, frames); },
        [&] {
          Context* context = pool_.make<Context>();
          fill(context, frames);
          return context;
        });
  }

  const Key* key(const Key* before, uint8_t byte) {
    return keys_.intern(
        Hash().add(before).add(byte),
        [&](const Key& known) { return known.before == before && known.byte == byte; },
        [&] { return pool_.make<Key>(before, byte); });
  }

  const State* find(std::span<const Item> items, bool can_stop) const {
    return states_.find(Hash().add_all(items), Same{items, can_stop});
  }

  const State* state(std::span<const Item> items, bool can_stop) {
    assert(std::ranges::adjacent_find(items, std::greater_equal()) == items.end() && "sorted and unique");
    assert((can_stop || !items.empty()) && "no state is a dead end");
    return states_.intern(Hash().add_all(items), Same{items, can_stop},
                          [&] { return pool_.make<State>(pool_.copy(items), can_stop); });
  }

 private:
  struct Same {
    std::span<const Item> items;
    bool can_stop;
    bool operator()(const State& known) const {
      return known.can_stop == can_stop && std::ranges::equal(known.items, items);
    }
  };

  Pool& pool_;
  Context top_;
  InternTable<Context> contexts_;
  InternTable<Key> keys_;
  InternTable<State> states_;
};

}  // namespace constrained
