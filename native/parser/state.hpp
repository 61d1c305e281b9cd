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
struct Cycle;
struct State;
struct Prediction;

struct Frame {
  Node* node;       // Match this,
  Context* parent;  // and then go on in this context.
  auto operator<=>(const Frame&) const = default;
};

// All that may follow some part of the grammar: any one of the frames.
struct Context {
  std::span<const Frame> frames;
  bool wants_key = false;                       // The part is a distinct key: a frame is kAfterKey.
  const Cycle* cycle = nullptr;                 // Set if the context is its own ancestor.
  Context* after_any_key = nullptr;             // See Parser::given_key.
  std::atomic<const State*> closure = nullptr;  // The Earley closure: the state once the part has ended.
  const Prediction* prediction = nullptr;       // These two serve the lexer layer.
  const ByteSet* first_bytes = nullptr;
};

// The contexts of some left-recursive rules, which are each other's parents. They can't be hash-consed one
// by one, so the whole cycle is, with each context named by the node that was called.
struct Cycle {
  // A frame of the context of `head`. Its parent is the context of `parent_head`, or else lies outside.
  struct Link {
    Node *head, *node, *parent_head;
    Context* parent;
    auto operator<=>(const Link&) const = default;
  };
  using Member = std::pair<Node*, Context*>;

  size_t number;  // A cycle is made after those of its parents.
  std::span<const Link> links;
  std::span<const Member> members = {};  // Ascending by head.

  // Null if the cycle has none.
  Context* context_of(Node* head) const {
    auto found = std::ranges::lower_bound(members, head, {}, &Member::first);
    return found != members.end() && found->first == head ? found->second : nullptr;
  }
};

// The bytes so far of a key that must differ from the others in its object or set, last first.
struct Key {
  static constexpr uint32_t kHeadLength = 64;

  const Key* before;
  const Key* head;  // Its first kHeadLength bytes, if it has more. They mostly tell it from another key.
  uint32_t length;
  uint8_t byte;
};

inline std::string spelled(const Key* key) {
  std::string bytes(key ? key->length : 0, 0);
  for (; key; key = key->before) bytes[key->length - 1] = static_cast<char>(key->byte);
  return bytes;
}

// A terminal in progress, and what follows it. Other Earley items exist only during a closure.
struct Item {
  DfaState* dfa_state;
  Context* context;
  const Key* key = nullptr;  // only if the context wants it
  auto operator<=>(const Item&) const = default;
};

// A union of token sets, laid out to be written quickly.
struct Mask {
  std::span<const TokenSet* const> large_sets;  // Dense ones come first.
  std::span<const TokenSet::Word> words;        // Those of all the small sets.
};

struct State {
  std::span<const Item> items;  // Each can take another symbol.
  bool can_stop;
  // The first token that was taken here, and its state. In keys and punctuation, the next output takes it
  // too.
  mutable std::atomic<TokenId> first_token = kNoToken;
  mutable std::atomic<const State*> after_first_token = nullptr;
  mutable std::atomic<const Mask*> mask = nullptr;
};

// Interns contexts, keys and states. Only `find` works without the arena's lock.
class States {
 public:
  explicit States(Pool& pool) : pool_(pool) {}

  // The context of the whole grammar: when it is resumed, the output is a sentence.
  Context* top() { return &top_; }

  Context* context(std::vector<Frame>& frames);
  // A cycle that has a context for each head of the links, and in which those mean the same.
  const Cycle* cycle(std::vector<Cycle::Link>& links);
  const Key* key(const Key* before, uint8_t byte);

  // The items are sorted and unique.
  const State* state(std::span<const Item> items, bool can_stop);
  const State* find(std::span<const Item> items, bool can_stop) const {
    return states_.find(Hash().add_all(items), Same{items, can_stop});
  }

 private:
  struct Same {
    std::span<const Item> items;
    bool can_stop;
    bool operator()(const State& known) const {
      return known.can_stop == can_stop && std::ranges::equal(known.items, items);
    }
  };

  void absorb_stars(std::vector<Frame>& frames);
  Context* intern(std::span<const Frame> frames, Context* fresh);
  const Cycle* unrolled_cycle(std::span<const Cycle::Link> links);

  Pool& pool_;

  Context top_;
  InternTable<Context> contexts_{pool_};
  InternTable<Cycle> cycles_{pool_};
  InternTable<Key> keys_{pool_};
  InternTable<State, Reads::kLockFree> states_{pool_};
};

}  // namespace constrained
