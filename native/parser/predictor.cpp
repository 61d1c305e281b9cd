#include "parser/predictor.hpp"

namespace constrained {

const State* Predictor::closure(Context* context) {
  if (const State* known = context->closure.load(std::memory_order_relaxed)) return known;
  assert(arena_.is_locked());
  assert(!context->wants_key && "Parser::given_key comes first");
  ++number_;
  can_stop_ = false;
  pending_.clear();
  seen_again_.clear();
  calls_.clear();
  callers_.clear();
  items_.clear();

  add({grammar_.end(), reinterpret_cast<Parent>(context)});
  while (!pending_.empty()) {
    Task task = pending_.back();
    pending_.pop_back();
    run(task);
  }

  // Terminals call nothing, so they go last, when every context that they may need is finished.
  for (uint32_t at = 0; at < calls_.size(); ++at) {
    if (calls_[at].head->kind != Node::kTerminal) finish(at);
  }
  for (uint32_t at = 0; at < calls_.size(); ++at) {
    if (calls_[at].head->kind != Node::kTerminal) continue;
    finish(at);
    DfaState* dfa_state = calls_[at].head->dfa_state;
    bool only_empty = dfa_state->accepting && arena_.dfa.transitions(dfa_state).ranges.empty();
    if (!only_empty) items_.push_back({dfa_state, calls_[at].context});
  }
  sort_unique(items_);
  const State* state = states_.state(items_, can_stop_);
  context->closure.store(state, std::memory_order_release);
  return state;
}

// Clears the scratch space that an earlier closure left on the node.
void Predictor::touch(Node* node) {
  if (node->seen_in == number_) return;
  node->seen_in = number_;
  node->first_parent = 0;
  node->call = kNone;
}

void Predictor::add(Task task) {
  arena_.work.spend(1);
  touch(task.node);
  if (!task.node->first_parent) {
    task.node->first_parent = task.parent;
  } else {
    if (task.node->first_parent == task.parent) return;
    arena_.work.spend(Work::kNewObject / 4);
    if (!seen_again_.insert(task).second) return;
  }
  pending_.push_back(task);
}

void Predictor::run(Task task) {
  arena_.work.spend(Work::kNewObject / 4);
  if (task.node->kind == Node::kEnd) return resume(task.parent);
  if (task.node->kind == Node::kTerminal) return call(task.node, {grammar_.end(), task.parent});
  for (const Arc& arc : grammar_.arcs(task.node)) {
    if (!arc.head || arc.head->kind == Node::kEnd) {
      add({arc.tail, task.parent});
    } else if (arc.tail->kind == Node::kEnd) {
      add({arc.head, task.parent});
    } else {
      call(arc.head, {arc.tail, task.parent});
    }
  }
}

void Predictor::call(Node* head, Task then) {
  touch(head);
  if (head->call == kNone) {
    head->call = static_cast<uint32_t>(calls_.size());
    bool is_terminal = head->kind == Node::kTerminal;
    calls_.push_back({.head = head, .matched_empty = is_terminal && head->dfa_state->accepting});
    if (!is_terminal) add({head, Parent{head->call} << 1 | 1});
  }
  Call& call = calls_[head->call];
  callers_.push_back({then, call.first_caller});
  call.first_caller = static_cast<uint32_t>(callers_.size() - 1);
  if (call.matched_empty) add(then);
}

// Earley's completion: the callers go on.
void Predictor::resume(Parent parent) {
  if (parent & 1) {
    Call& call = calls_[parent >> 1];
    call.matched_empty = true;
    for (uint32_t at = call.first_caller; at != kNone; at = callers_[at].next) add(callers_[at].then);
    return;
  }
  auto* context = reinterpret_cast<Context*>(parent);
  can_stop_ |= context == states_.top();
  for (const Frame& frame : context->frames) {
    add({frame.node, frame.parent ? reinterpret_cast<Parent>(frame.parent) : parent});
  }
}

// Gives a call its context, with a frame for each caller.
void Predictor::finish(uint32_t index) {
  frames_.clear();
  for (uint32_t at = calls_[index].first_caller; at != kNone; at = callers_[at].next) {
    auto [node, parent] = callers_[at].then;
    auto* context = reinterpret_cast<Context*>(parent);
    if (parent & 1) {
      // A call that isn't finished yet, as in indirect left recursion, gets a context that is not shared.
      Context*& of_call = calls_[parent >> 1].context;
      if (!of_call && parent >> 1 != index) of_call = pool_.make<Context>();
      context = parent >> 1 == index ? nullptr : of_call;
    }
    frames_.push_back({node, context});
  }
  arena_.work.spend(Work::kNewObject / 4 + frames_.size());
  if (Context*& context = calls_[index].context) {
    states_.fill(context, frames_);
  } else {
    context = states_.context(frames_);
  }
}

}  // namespace constrained
