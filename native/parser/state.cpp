#include "parser/state.hpp"

namespace constrained {
namespace {

// Calls `visit(head, frames)` for each head of the sorted links, with its parents looked up in the cycle.
void for_each_head(std::span<const Cycle::Link> links, const Cycle& cycle, auto visit) {
  std::vector<Frame> frames;
  for (size_t at = 0; at < links.size(); ++at) {
    auto [head, node, parent_head, parent] = links[at];
    frames.push_back({node, parent_head ? cycle.context_of(parent_head) : parent});
    if (at + 1 < links.size() && links[at + 1].head == head) continue;
    sort_unique(frames);
    visit(head, frames);
    frames.clear();
  }
}

}  // namespace

Context* States::context(std::vector<Frame>& frames) {
  absorb_stars(frames);
  sort_unique(frames);
  if (frames.size() == 1 && frames[0].node->kind == Node::kEnd) return frames[0].parent;
  return intern(frames, nullptr);
}

// In `e ::= n ("+" e)*`, each term leaves one more frame with the same star L. But L L P is L P, so a frame
// (L, C) takes over C's frames of L, and keeps the rest of C as its parent.
void States::absorb_stars(std::vector<Frame>& frames) {
  for (size_t at = frames.size(); at--;) {
    const auto [node, parent] = frames[at];
    if (!node->is_star() || parent->cycle ||
        std::ranges::find(parent->frames, node, &Frame::node) == parent->frames.end())
      continue;
    std::vector<Frame> rest;
    for (const Frame& frame : parent->frames) (frame.node == node ? frames : rest).push_back(frame);
    frames[at] = rest.empty() ? frames.back() : Frame{node, context(rest)};
  }
}

// A new context is `fresh`, if that is given.
Context* States::intern(std::span<const Frame> frames, Context* fresh) {
  assert(std::ranges::all_of(frames, [](Frame frame) { return frame.node->productive; }));
  return contexts_.intern(
      Hash().add_all(frames), [&](const Context& known) { return std::ranges::equal(known.frames, frames); },
      [&] {
        bool wants_key =
            std::ranges::any_of(frames, [](Frame frame) { return frame.node->kind == Node::kAfterKey; });
        return fresh ? fresh : pool_.make<Context>(pool_.copy(frames), wants_key);
      });
}

const Cycle* States::cycle(std::vector<Cycle::Link>& links) {
  sort_unique(links);
  auto equal = [&](const Cycle& known) { return std::ranges::equal(known.links, links); };
  if (const Cycle* known = cycles_.find(Hash().add_all(links), equal)) return known;
  if (const Cycle* known = unrolled_cycle(links)) return known;

  Cycle* cycle = pool_.make<Cycle>(cycles_.size(), pool_.copy(links));
  std::vector<Cycle::Member> members;
  for (const Cycle::Link& link : links) {
    if (members.empty() || members.back().first != link.head)
      members.emplace_back(link.head, pool_.make<Context>(std::span<const Frame>(), false, cycle));
  }
  cycle->members = pool_.copy(members);
  for_each_head(links, *cycle, [&](Node* head, const std::vector<Frame>& frames) {
    cycle->context_of(head)->frames = pool_.copy(frames);
  });
  for (auto [_, context] : members) intern(context->frames, context);
  return cycles_.intern(Hash().add_all(links), equal, [&] { return cycle; });
}

// In `e ::= e "+" e`, the first `e` has the context C = {("+" e, C), ("+" e, top)}. The next has
// D = {("+" e, D), ("+" e, C), ("+" e, top)}, and so on for ever. But with C put for D, the two have the same
// frames: they are bisimilar, and D is only C unrolled once. This finds such a C among the parents.
const Cycle* States::unrolled_cycle(std::span<const Cycle::Link> links) {
  // Such a cycle has all the outside parents that the links have, so it is the newest of them.
  const Cycle* candidate = nullptr;
  for (const Cycle::Link& link : links) {
    const Cycle* cycle = link.parent ? link.parent->cycle : nullptr;
    if (cycle && (!candidate || cycle->number > candidate->number)) candidate = cycle;
  }
  if (!candidate) return nullptr;
  bool is_same = true;

  for_each_head(links, *candidate, [&](Node* head, const std::vector<Frame>& frames) {
    Context* known = candidate->context_of(head);
    is_same &= known && std::ranges::equal(known->frames, frames);
  });
  return is_same ? candidate : nullptr;
}

const Key* States::key(const Key* before, uint8_t byte) {
  return keys_.intern(
      Hash().add(before).add(byte),
      [&](const Key& known) { return known.before == before && known.byte == byte; },
      [&] {
        uint32_t length = before ? before->length : 0;
        const Key* head = length < Key::kHeadLength ? nullptr : before->head ? before->head : before;
        return pool_.make<Key>(before, head, length + 1, byte);
      });
}

const State* States::state(std::span<const Item> items, bool can_stop) {
  assert(std::ranges::adjacent_find(items, std::greater_equal()) == items.end() && "sorted and unique");
  assert((can_stop || !items.empty()) && "no state is a dead end");
  return states_.intern(Hash().add_all(items), Same{items, can_stop},
                        [&] { return pool_.make<State>(pool_.copy(items), can_stop); });
}

}  // namespace constrained
