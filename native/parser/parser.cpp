#include "parser/parser.hpp"

namespace constrained {

void Parser::prepare() {
  grammar_.prune();
  if (grammar_.has_lexer()) lexing_.emplace(*arena_, grammar_, states_, predictor_, heap_.pool);
}

const State* Parser::start(Node* root) {
  auto locked = lock();
  prepare();
  if (!root->productive) return nullptr;
  std::vector<Frame> frames{{root, states_.top()}};
  return closure(states_.context(frames));
}

const State* Parser::after_token(const State* state, TokenId token) {
  if (token >= index().size()) return nullptr;
  TokenId first = state->first_token.load(std::memory_order_relaxed);
  if (const State* known =
          first == token ? state->after_first_token.load(std::memory_order_acquire) : nullptr)
    return known;
  if (std::string_view bytes = index().bytes(token); !bytes.empty()) {
    const State* next = after_bytes(state, bytes);
    if (next && first == kNoToken && state->first_token.compare_exchange_strong(first, token))
      state->after_first_token.store(next, std::memory_order_release);
    return next;
  }
  if (state->can_stop && std::ranges::binary_search(index().end_tokens(), token)) return stopped_;
  Cursor& cursor = cursor_at(state);
  return advance(cursor, kFirstTokenSymbol + static_cast<int32_t>(token)) ? settle(cursor) : nullptr;
}

const State* Parser::after_bytes(const State* state, std::string_view bytes) {
  Cursor& cursor = cursor_at(state);
  for (char byte : bytes) {
    if (!advance(cursor, static_cast<uint8_t>(byte))) return nullptr;
  }
  bool same = cursor.can_stop == state->can_stop && std::ranges::equal(cursor.items, state->items);
  return same ? state : settle(cursor);
}

std::string Parser::next_bytes(const State* state) {
  std::string bytes;
  for (const Item& item : state->items) {
    for (const Transitions::Range& range : transitions(item.dfa_state).ranges) {
      for (unsigned byte = range.first; byte <= range.last; ++byte) bytes.push_back(static_cast<char>(byte));
    }
  }
  std::ranges::sort(bytes, {}, [](char byte) { return static_cast<uint8_t>(byte); });
  bytes.erase(std::unique(bytes.begin(), bytes.end()), bytes.end());
  return bytes;
}

std::string Parser::forced_bytes(const State* state) {
  constexpr size_t kEnough = 1 << 16;  // a{4000000000} forces more than anyone wants.
  std::string forced;
  for (Cursor& cursor = cursor_at(state); !cursor.can_stop && forced.size() < kEnough;) {
    int only = -1;
    for (const Item& item : cursor.items) {
      auto ranges = transitions(item.dfa_state).ranges;
      if (ranges.size() != 1 || ranges[0].first != ranges[0].last) return forced;
      if (only >= 0 && only != ranges[0].first) return forced;
      only = ranges[0].first;
    }
    if (only < 0) break;
    forced.push_back(static_cast<char>(only));
    advance(cursor, only);
  }
  return forced;
}

const State* Parser::after_symbols(const State* state, std::span<const int32_t> symbols,
                                   std::vector<size_t>& ends) {
  Cursor& cursor = cursor_at(state);
  for (size_t at = 0; at < symbols.size(); ++at) {
    if (!advance(cursor, symbols[at])) return nullptr;
    if (cursor.can_stop) ends.push_back(at + 1);
  }
  return settle(cursor);
}

std::vector<Item> Parser::items_after(const State* state, std::string_view bytes,
                                      std::vector<const Key*>* completed, KeyBatch batch) {
  Cursor& cursor = cursor_at(state);
  cursor.completed = completed;
  cursor.batch = batch;
  for (char byte : bytes) advance(cursor, static_cast<uint8_t>(byte));
  return cursor.items;
}

Parser::Cursor& Parser::cursor_at(const State* state) {
  thread_local Cursor cursor;  // Reused, so that a step allocates nothing.
  cursor.items.assign(state->items.begin(), state->items.end());
  cursor.can_stop = state->can_stop;
  cursor.completed = nullptr;
  return cursor;
}

// Scans one symbol, and adds the closure of the terminals that it ends. False if the symbol is not allowed.
bool Parser::advance(Cursor& cursor, int32_t symbol) {
  cursor.next.clear();
  cursor.ended.clear();
  const size_t keys_before = cursor.completed ? cursor.completed->size() : 0;
  for (Item item : cursor.items) {
    if (symbol < 0 || symbol >= kFirstTokenSymbol) {
      bool matches = int64_t{item.dfa_state->special_token} + kFirstTokenSymbol == symbol;
      if (matches) cursor.ended.push_back({grammar_.end(), item.context});
      continue;
    }
    assert((!item.key || item.context->wants_key) && "only distinct keys are recorded");
    item.dfa_state = after_byte(item.dfa_state, static_cast<uint8_t>(symbol));
    if (!item.dfa_state) continue;
    Context* then = item.context;
    if (item.context->wants_key) {
      auto locked = lock();
      item.key = states_.key(item.key, static_cast<uint8_t>(symbol));
      if (item.dfa_state->accepting) then = after_key(cursor, item, keys_before);
    }
    if (item.dfa_state->accepting) cursor.ended.push_back({grammar_.end(), then});
    if (!item.dfa_state->accepting || !transitions(item.dfa_state).ranges.empty())
      cursor.next.push_back(item);
  }

  cursor.can_stop = false;
  if (!cursor.ended.empty()) {
    // One closure for all of them, so that their calls share contexts. Separate closures would make the
    // contexts of an ambiguous grammar multiply.
    Context* context = cursor.ended[0].parent;
    if (cursor.ended.size() > 1) {
      sort_unique(cursor.ended);
      auto locked = lock();
      context = states_.context(cursor.ended);
    }
    const State* next = closure(context);
    cursor.next.insert(cursor.next.end(), next->items.begin(), next->items.end());
    cursor.can_stop = next->can_stop;
  }
  if (cursor.next.size() > 1) sort_unique(cursor.next);
  cursor.items.swap(cursor.next);
  return cursor.can_stop || !cursor.items.empty();
}

const State* Parser::settle(Cursor& cursor) {
  if (const State* known = states_.find(cursor.items, cursor.can_stop)) return known;
  auto locked = lock();
  return states_.state(cursor.items, cursor.can_stop);
}

const Transitions& Parser::transitions(DfaState* dfa_state) {
  if (const Transitions* known = dfa_state->transitions.load(std::memory_order_acquire)) return *known;
  auto locked = lock();
  return arena_->dfa.transitions(dfa_state);
}

DfaState* Parser::after_byte(DfaState* dfa_state, uint8_t byte) {
  if (const Transitions* known = dfa_state->transitions.load(std::memory_order_acquire))
    return known->after(byte);
  auto locked = lock();
  return arena_->dfa.after(dfa_state, byte);
}

// Several items may end the same key with one byte, so it is listed once among those since `keys_before`.
Context* Parser::after_key(Cursor& cursor, const Item& item, size_t keys_before) {
  if (!cursor.completed) return given_key(item.context, spelled(item.key));
  std::vector<const Key*>& keys = *cursor.completed;
  if (std::find(keys.begin() + keys_before, keys.end(), item.key) == keys.end()) keys.push_back(item.key);
  if (keys_before) return given_key(item.context, spelled(item.key), cursor.batch);
  return given_key(item.context, std::nullopt, cursor.batch);
}

const State* Parser::closure(Context* context) {
  if (const State* known = context->closure.load(std::memory_order_acquire)) return known;
  auto locked = lock();
  return lexing_ ? lexing_->closure(context) : predictor_.closure(context);
}

Context* Parser::given_key(Context* context, std::optional<std::string_view> key, KeyBatch batch) {
  const bool is_usual = !key && batch == KeyBatch::kFirst;
  if (is_usual && context->after_any_key) return context->after_any_key;
  std::vector<Frame> frames(context->frames.begin(), context->frames.end());
  for (Frame& frame : frames) {
    if (frame.node->kind == Node::kAfterKey)
      frame.node = grammar_.members().after_key(frame.node, key, batch);
  }
  Context* then = states_.context(frames);
  if (is_usual) context->after_any_key = then;
  return then;
}

}  // namespace constrained
