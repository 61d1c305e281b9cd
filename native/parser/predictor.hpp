// Earley's prediction and completion: from a context to the terminals that may come next.
//
// An arc's head is a call. All who wait for the same head at this point share one context, which
// keeps ambiguity polynomial and lets left recursion end. An arc's tail is no call and leaves no frame.
#pragma once

#include <set>

#include "parser/grammar.hpp"
#include "parser/state.hpp"

namespace constrained {

class Predictor {
 public:
  Predictor(Arena& arena, Pool& pool, Grammar& grammar, States& states)
      : arena_(arena), pool_(pool), grammar_(grammar), states_(states) {}

  const State* opening(Context* context);

 private:
  // A finished context, or an odd number for a call of this prediction, whose callers are still coming.
  using Parent = uintptr_t;
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Task {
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
    bool matched_empty = false;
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

  // The prediction in progress.
  uint64_t number_ = 0;
  bool can_stop_ = false;
  std::vector<Task> pending_;
  std::set<Task> seen_again_;  // A node's first parent is noted on the node itself.
  std::vector<Call> calls_;
  std::vector<Caller> callers_;
  std::vector<Frame> frames_;
  std::vector<Item> items_;
};

}  // namespace constrained
