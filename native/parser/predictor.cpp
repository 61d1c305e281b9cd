#include "parser/predictor.hpp"

#include <utility>

namespace constrained {

const State* Predictor::closure(Context* context) {
  if (const State* known = context->closure.load(std::memory_order_relaxed)) return known;
  predict(context);
  sort_unique(items_);
  const State* state = states_.state(items_, can_stop_);
  context->closure.store(state, std::memory_order_release);
  return state;
}

const Prediction& Predictor::prediction(Context* context) {
  if (context->prediction) return *context->prediction;
  predict(context);
  frames_.clear();
  for (const Call& call : calls_) {
    if (call.head->kind >= Node::kLexed) frames_.push_back({call.head, call.context});
  }
  return *(context->prediction = pool_.make<Prediction>(pool_.copy(items_), pool_.copy(frames_), can_stop_));
}

void Predictor::predict(Context* context) {
  assert(arena_.is_locked());
  assert(!context->wants_key && "Parser::given_key comes first");
  ++number_;
  can_stop_ = false;
  pending_.clear();
  seen_count_ = 0;
  calls_.clear();
  callers_.clear();
  items_.clear();

  add({grammar_.end(), reinterpret_cast<Parent>(context)});
  while (!pending_.empty()) {
    Task task = pending_.back();
    pending_.pop_back();
    run(task);
  }

  make_contexts();
  for (const Call& call : calls_) {
    if (call.head->kind != Node::kTerminal) continue;
    DfaState* dfa_state = call.head->dfa_state;
    bool only_empty = dfa_state->accepting && arena_.dfa.transitions(dfa_state).ranges.empty();
    if (!only_empty) items_.push_back({dfa_state, call.context});
  }
}

// Clears the scratch space that an earlier closure left on the node.
void Predictor::touch(Node* node) {
  if (node->seen_in == number_) return;
  node->seen_in = number_;
  node->first_parent = 0;
  node->call = kNone;
}

// Most nodes have one parent in a closure, which they note themselves.
bool Predictor::is_new(Task task) {
  touch(task.node);
  if (!task.node->first_parent) return (task.node->first_parent = task.parent);
  if (task.node->first_parent == task.parent) return false;
  auto slot_of = [&](Task sought) -> Seen& {
    for (size_t at = Hash().add(sought.node).add(sought.parent).value();; ++at) {
      Seen& slot = seen_again_[at & (seen_again_.size() - 1)];
      if (slot.number != number_ || slot.task == sought) return slot;
    }
  };
  if (4 * seen_count_ >= seen_again_.size()) {
    for (Seen old : std::exchange(seen_again_, std::vector<Seen>(std::max<size_t>(32, 8 * seen_count_)))) {
      if (old.number == number_) slot_of(old.task) = old;
    }
  }
  if (std::exchange(slot_of(task), {task, number_}).number == number_) return false;
  ++seen_count_;
  return true;
}

void Predictor::add(Task task) {
  arena_.work.spend(2);
  if (is_new(task)) pending_.push_back(task);
}

void Predictor::run(Task task) {
  arena_.work.spend(Work::kNewObject / 4);
  if (task.node->kind == Node::kEnd) return resume(task.parent);
  if (task.node->is_leaf()) return call(task.node, {grammar_.end(), task.parent});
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
    if (!head->is_leaf()) add({head, Parent{head->call} << 1 | 1});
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
    add({frame.node, reinterpret_cast<Parent>(frame.parent)});
  }
}

// A context can only be hash-consed after its parents, and left recursion makes calls each other's parents.
// So this finds the strongly connected components of the calls, parents first, by Tarjan's algorithm.
void Predictor::make_contexts() {
  uint32_t visited = 0;
  unfinished_.clear();
  path_.clear();
  auto enter = [&](uint32_t index) {
    calls_[index].order = calls_[index].lowest = visited++;
    unfinished_.push_back(index);
    path_.emplace_back(index, calls_[index].first_caller);
  };
  for (uint32_t root = 0; root < calls_.size(); ++root) {
    if (!calls_[root].context) enter(root);
    while (!path_.empty()) {
      auto& [index, caller] = path_.back();
      Call& call = calls_[index];
      if (caller == kNone) {
        if (call.lowest == call.order) {
          auto first = std::find(unfinished_.rbegin(), unfinished_.rend(), index).base() - 1;
          make_contexts({first, unfinished_.end()});
          unfinished_.erase(first, unfinished_.end());
        }
        path_.pop_back();
        continue;
      }
      Parent parent = callers_[caller].then.parent;
      if (parent & 1 && calls_[parent >> 1].order == kNone) {
        enter(static_cast<uint32_t>(parent >> 1));  // This caller is looked at again afterwards.
        continue;
      }
      if (parent & 1 && !calls_[parent >> 1].context)
        call.lowest = std::min(call.lowest, calls_[parent >> 1].lowest);
      caller = callers_[caller].next;
    }
  }
}

// Gives each call a context with a frame for each of its callers.
void Predictor::make_contexts(std::span<const uint32_t> component) {
  links_.clear();
  for (uint32_t index : component) {
    for (uint32_t at = calls_[index].first_caller; at != kNone; at = callers_[at].next) {
      auto [node, parent] = callers_[at].then;
      Context* known = parent & 1 ? calls_[parent >> 1].context : reinterpret_cast<Context*>(parent);
      links_.push_back({calls_[index].head, node, known ? nullptr : calls_[parent >> 1].head, known});
    }
  }
  arena_.work.spend(Work::kNewObject / 4 + links_.size());
  if (std::ranges::any_of(links_, &Cycle::Link::parent_head)) {
    const Cycle* cycle = states_.cycle(links_);
    for (uint32_t index : component) calls_[index].context = cycle->context_of(calls_[index].head);
    return;
  }
  assert(component.size() == 1);
  frames_.clear();
  for (const Cycle::Link& link : links_) frames_.push_back({link.node, link.parent});
  calls_[component[0]].context = states_.context(frames_);
}

}  // namespace constrained
