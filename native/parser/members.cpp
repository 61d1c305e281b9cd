#include "parser/members.hpp"

#include "support/utf8.hpp"

namespace constrained {
namespace {

void count_member(Progress& progress) {
  const MembersSpec& spec = *progress.spec;
  if (spec.most != kUnbounded || progress.count < spec.least) ++progress.count;
  progress.phase = Progress::kAfterMember;
}

}  // namespace

void Members::define(Node* node, MembersSpec given) {
  MembersSpec& spec = specs_.emplace_back(std::move(given));
  spec.candidates.resize(spec.clauses);
  pool_.count(sizeof spec + spec.slots.size() * (sizeof(MembersSpec::Slot) + sizeof(MembersSpec::Option)));
  uint32_t member = 0;
  auto add_options = [&](const std::vector<MembersSpec::Option>& options) {
    for (const auto& option : options) {
      for (uint32_t clause : option.satisfies) spec.candidates.at(clause).push_back({member, &option});
    }
    ++member;
  };
  for (const auto& slot : spec.slots) {
    for (uint32_t clause : slot.absence_satisfies) {
      if (!slot.required) spec.candidates.at(clause).push_back({member, nullptr});
    }
    add_options(slot.options);
  }
  std::vector<Progress::Keys> keys;
  for (const auto& extra : spec.extras) {
    add_options(extra.options);
    keys.push_back({exprs_.nothing(), extra.capacity});
  }
  std::vector<uint32_t> bits((spec.clauses + spec.slots.size() - spec.ordered + 31) / 32);
  node->kind = Node::kMembers;
  node->progress = keep({&spec, Progress::kFirst, 0, 0, 0, 0, bits, keys});
}

bool Members::is_productive(Node* start) {
  work_.spend(start->progress->spec->slots.size());
  MutableProgress progress(*start->progress);
  progress.required = progress.room = 0;
  for (const auto& slot : progress.spec->slots) {
    if (slot.required && !is_usable(slot)) return false;
    progress.required += slot.required;
    progress.room += is_usable(slot);
  }
  start->progress = keep(progress);
  return can_complete(progress, false, work_);
}

std::vector<Arc> Members::arcs(const Node* node) {
  MutableProgress progress(*node->progress);
  const MembersSpec& spec = *progress.spec;
  std::vector<Arc> arcs;
  if (progress.phase != Progress::kAfterSeparator && can_end(progress)) arcs.push_back({nullptr, end_});
  if (progress.phase == Progress::kAfterMember) {
    progress.phase = Progress::kAfterSeparator;
    if (can_complete(progress, true, work_)) arcs.push_back({spec.separator, node_for(progress)});
    return arcs;
  }
  for (uint32_t slot = spec.ordered; slot < spec.slots.size(); ++slot) {
    if (!progress.is_settled(slot)) add_slot_arcs(progress, slot, arcs);
  }
  // Each ordered slot may be written, or else passed over for good.
  for (MutableProgress passing(progress); passing.next_ordered < spec.ordered;) {
    uint32_t index = passing.next_ordered++;
    const auto& slot = spec.slots[index];
    add_slot_arcs(passing, index, arcs);
    if (slot.required) return arcs;
    passing.room -= is_usable(slot);
    passing.satisfy(slot.absence_satisfies);
  }
  for (uint32_t extra = 0; extra < spec.extras.size(); ++extra) add_extra_arcs(progress, extra, arcs);
  return arcs;
}

void Members::add_slot_arcs(const Progress& before, uint32_t index, std::vector<Arc>& arcs) {
  const MembersSpec& spec = *before.spec;
  const auto& slot = spec.slots[index];
  if (!is_usable(slot)) return;
  MutableProgress after(before);
  count_member(after);
  after.required -= slot.required;
  --after.room;
  if (index >= spec.ordered) after.set_bit(after.slot_bit(index));
  if (Node* value = values(after, slot.options)) arcs.push_back({slot.key, value});
}

void Members::add_extra_arcs(const Progress& before, uint32_t index, std::vector<Arc>& arcs) {
  const auto& extra = before.spec->extras[index];
  const Progress::Keys& keys = before.keys[index];
  if (!extra.key->productive || !keys.left) return;
  MutableProgress after(before);
  count_member(after);
  if (extra.capacity != kUnbounded) --after.keys[index].left;
  Node* rest = values(after, extra.options);
  if (!rest) return;
  if (extra.capacity == kUnbounded) return arcs.push_back({extra.key, rest});

  Expr* unseen = unseen_keys(before, index);
  if (!exprs_.alive(unseen)) return;
  Node* key = pool_.make<Node>(Node{.kind = Node::kTerminal, .dfa_state = dfa_.of(unseen)});
  arcs.push_back({key, node_for(after, Node::kAfterKey, index)});
}

Expr* Members::unseen_keys(const Progress& progress, uint32_t extra) {
  Expr *any_key = progress.spec->extras[extra].key->dfa_state->expr, *seen = progress.keys[extra].seen;
  if (Expr* value = exprs_.json_value(any_key))
    return exprs_.json_string(exprs_.intersect(value, exprs_.complement(seen)));
  return exprs_.intersect(any_key, exprs_.complement(exprs_.json_spellings(seen)));
}

Node* Members::after_key(const Node* node, std::optional<std::string_view> key, KeyBatch batch) {
  assert(node->kind == Node::kAfterKey);
  MutableProgress progress(*node->progress);
  progress.batch = batch;
  const MembersSpec::Extra& extra = progress.spec->extras[node->extra];
  if (key) {
    const std::u32string decoded = decode_utf8(*key).value();
    std::u32string_view json = decoded;
    bool is_string = exprs_.json_value(extra.key->dfa_state->expr);
    Expr*& seen = progress.keys[node->extra].seen;
    seen = exprs_.with_text(seen, is_string ? take_json_string(json) : canonical_json(json), !is_string);
  }
  return values(progress, extra.options);
}

// A node for each option that leaves a way to finish, followed by the rest; null if there is none.
Node* Members::values(const Progress& after_key, std::span<const MembersSpec::Option> options) {
  std::vector<Arc> arcs;
  for (const auto& option : options) {
    if (!option.body->productive) continue;
    MutableProgress after(after_key);
    after.satisfy(option.satisfies);
    if (can_complete(after, false, work_)) arcs.push_back({option.body, node_for(after)});
  }
  return arcs.empty() ? nullptr : choice_of(arcs);
}

Node* Members::choice_of(std::span<const Arc> arcs) {
  return table_.intern(
      Hash().add_all(arcs),
      [&](const Node& known) { return known.kind == Node::kRule && std::ranges::equal(known.arcs, arcs); },
      [&] {
        return pool_.make<Node>(Node{.kind = Node::kRule, .expanded = true, .arcs = pool_.copy(arcs)});
      });
}

Node* Members::node_for(const Progress& progress, Node::Kind kind, uint32_t extra) {
  assert(progress.count <= progress.spec->most && progress.required <= progress.room);
  work_.spend(Work::kNewObject + progress.bits.size());
  Hash hash = Hash().add(progress.spec).add(progress.phase).add(progress.count).add(progress.next_ordered);
  auto equal = [&](const Node& node) {
    const Progress* known = node.progress;
    return node.kind == kind && node.extra == extra && known->spec == progress.spec &&
           known->phase == progress.phase && known->batch == progress.batch &&
           known->count == progress.count && known->next_ordered == progress.next_ordered &&
           std::ranges::equal(known->bits, progress.bits) && std::ranges::equal(known->keys, progress.keys);
  };
  return table_.intern(hash.add_all(progress.bits).add_all(progress.keys), equal, [&] {
    return pool_.make<Node>(Node{.kind = kind, .progress = keep(progress), .extra = extra});
  });
}

const Progress* Members::keep(const Progress& progress) {
  Progress* kept = pool_.make<Progress>(progress);
  kept->bits = pool_.copy(progress.bits);
  kept->keys = pool_.copy(progress.keys);
  return kept;
}

}  // namespace constrained
