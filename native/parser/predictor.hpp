// The Earley closure (prediction and completion): from the context of a part that has just ended, to the
// terminals that may come next.
//
// Matching an arc's head is a *call*, and the arc's tail is what its *caller* does next. All callers of one
// head at this position share one context, as in a GLL parser, which keeps ambiguity polynomial and lets left
// recursion end. A tail is a tail call and leaves no frame, so right recursion needs no stack.
#pragma once

#include <set>

#include "parser/grammar.hpp"
#include "parser/state.hpp"

namespace constrained {

class Predictor {
 public:
  Predictor(Arena& arena, Pool& pool, Grammar& grammar, States& states)
      : arena_(arena), pool_(pool), grammar_(grammar), states_(states) {}

  const State* closure(Context* context);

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
  };

  void touch(Node* node);
  void add(Task task);
  void run(Task task);
  void call(Node* head, Task then);
  void resume(Parent parent);
  void finish(uint32_t call);

  Arena& arena_;
  Pool& pool_;
  Grammar& grammar_;
  States& states_;

  // The closure in progress.
  uint64_t number_ = 0;
  bool can_stop_ = false;
  std::vector<Task> pending_;
  std::set<Task> seen_again_;  // Tasks done, beside each node's first, which the node itself notes.
  std::vector<Call> calls_;
  std::vector<Caller> callers_;
  std::vector<Frame> frames_;
  std::vector<Item> items_;
};

}  // namespace constrained
