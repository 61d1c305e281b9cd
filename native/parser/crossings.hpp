// Which lexer states a node can lead to, from a given one. In `start: NAME NAME` with nothing ignored, the
// first name leaves a guard that the second can't pass, so the rule has no crossing and matches nothing.
//
// This is the intersection of the grammar with the lexer layer's automaton (Bar-Hillel's construction),
// tabulated on demand. The parser runs on the grammar itself, and asks here only whether an item can still be
// finished. With weights, it also gives the lightest text for each crossing, for the budget's plans.
#pragma once

#include <deque>
#include <functional>

#include "budget/weight.hpp"
#include "parser/lexer_layer.hpp"

namespace constrained {

struct Crossing {
  // Its text is that of `leaf`, which lies outside the layer, and then those of `head` and `tail`.
  struct Way {
    Weight weight = 0;
    Node* leaf = nullptr;
    const Crossing *head = nullptr, *tail = nullptr;
  };

  const LexerState* to;
  Crossing* next;  // Another one of the same node, from the same state.
  Way way;
  mutable Node* node = nullptr;  // Stands for it in a plan.
};

class Crossings {
 public:
  using Weigh = std::function<Weight(Node*)>;

  // Without `weigh`, all weights are 0.
  Crossings(Work& work, Grammar& grammar, Pool& pool, Weigh weigh = nullptr)
      : work_(work), grammar_(grammar), pool_(pool), weigh_(std::move(weigh)) {}

  // A list; null if there is none.
  const Crossing* of(Node* node, const LexerState* from);

 private:
  struct Entry;
  // Part of an arc of `parent` that waits for crossings: its head if `tail` is set, or else its tail.
  struct Waiter {
    Entry* parent;
    Node* tail;
    Crossing::Way so_far;
    const Waiter* next = nullptr;
  };
  struct Entry {
    Node* node;
    const LexerState* from;
    Crossing* crossings = nullptr;
    const Waiter* waiters = nullptr;
  };
  struct Key {
    Node* node;
    const LexerState* from;
  };

  Entry& entry(Node* node, const LexerState* from);
  void expand(Entry& parent);
  void wait(Entry& awaited, Waiter waiter);
  void resume(const Waiter& waiter, const Crossing& crossing);
  void add(Entry& parent, const LexerState* to, const Crossing::Way& way);
  Crossing::Way through(Node* leaf) const { return {weigh_ ? weigh_(leaf) : 0, leaf}; }

  Work& work_;
  Grammar& grammar_;
  Pool& pool_;
  Weigh weigh_;
  Memo<Key, Entry> entries_{pool_};
  // Entries to expand, and crossings to pass on. A task leaves the queue once it is done, so that the next
  // call goes on where a limit ended this one.
  std::deque<std::pair<Entry*, const Crossing*>> pending_;
};

}  // namespace constrained
