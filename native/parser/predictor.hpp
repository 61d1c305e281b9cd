// The Earley closure (prediction and completion): from the context of a part that has just ended, to the
// terminals that may come next.
//
// Matching an arc's head is a *call*, and the arc's tail is what its *caller* does next. All callers of one
// head at this position share one context, as in a GLL parser, which keeps ambiguity polynomial and lets left
// recursion end. A tail is a tail call and leaves no frame, so right recursion needs no stack.
#pragma once

#include "parser/grammar.hpp"
#include "parser/state.hpp"

namespace constrained {

// A closure that stops at the lexer layer's nodes.
struct Prediction {
  std::span<const Item> items;
  std::span<const Frame> expected;  // Each of those nodes, with its context.
  bool can_stop;
};

class Predictor {
 public:
  Predictor(Arena& arena, Grammar& grammar, States& states, Pool& pool)
      : arena_(arena), grammar_(grammar), states_(states), pool_(pool) {}

  // For a grammar without a lexer layer, and for one with it.
  const State* closure(Context* context);
  const Prediction& prediction(Context* context);

 private:
  // Where a task goes on: a Context*, or else 2 * index + 1 for a call of this closure, which has no
  // context yet because more callers may come.
  using Parent = uintptr_t;
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Task {  // An Earley item: match `node`, then resume `parent`.
    Node* node;
    Parent parent;
    auto operator<=>(const Task&) const = default;
  };
  struct Caller {
    Task then;
    uint32_t next;
  };
  struct Call {
    Node* head;
    uint32_t first_caller = kNone;
    bool matched_empty = false;  // The head is nullable, so callers that come later go on at once.
    Context* context = nullptr;
    uint32_t order = kNone, lowest = kNone;  // Tarjan's index and low link
  };

  void predict(Context* context);
  void touch(Node* node);
  bool is_new(Task task);
  void add(Task task);
  void run(Task task);
  void call(Node* head, Task then);
  void resume(Parent parent);
  void make_contexts();
  void make_contexts(std::span<const uint32_t> component);

  Arena& arena_;

  Grammar& grammar_;
  States& states_;
  Pool& pool_;

  // The closure in progress.
  uint64_t number_ = 0;
  bool can_stop_ = false;
  std::vector<Task> pending_;
  // A hash set of the tasks done, beside each node's first. A slot that an earlier closure filled is free.
  struct Seen {
    Task task;
    uint64_t number;
  };
  std::vector<Seen> seen_again_;
  size_t seen_count_ = 0;
  std::vector<Call> calls_;
  std::vector<Caller> callers_;
  std::vector<Frame> frames_;
  std::vector<Cycle::Link> links_;
  std::vector<uint32_t> unfinished_;                 // Tarjan's stack of calls
  std::vector<std::pair<uint32_t, uint32_t>> path_;  // The calls being searched, each with its next caller.
  std::vector<Item> items_;
};

}  // namespace constrained
