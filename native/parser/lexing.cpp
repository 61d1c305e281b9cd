#include "parser/lexing.hpp"

namespace constrained {

Context* Lexing::context(const LexerState* state, Context* inner) {
  if (state == grammar_.lexer().outside()) return inner;
  frames_.assign(1, {state->node, inner});
  return states_.context(frames_);
}

const State* Lexing::closure(Context* start) {
  if (const State* known = start->closure.load(std::memory_order_relaxed)) return known;
  LexerLayer& lexer = grammar_.lexer();
  auto inside = [&](Node* body, Context* then) {
    frames_.assign(1, {body, then});
    return states_.context(frames_);
  };
  bool can_stop = false;
  items_.clear();
  contexts_.assign(1, start);
  for (size_t at = 0; at < contexts_.size(); ++at) {
    const LexerState* state = state_of(contexts_[at]);
    Context* inner = state ? contexts_[at]->frames[0].parent : contexts_[at];
    const Prediction& prediction = predictor_.prediction(inner);
    arena_.work.spend(Work::kNewObject / 4 + prediction.items.size() + prediction.expected.size());
    items_.insert(items_.end(), prediction.items.begin(), prediction.items.end());
    can_stop |= prediction.can_stop;
    for (auto [node, then] : prediction.expected) {
      if (node->kind == Node::kLexeme) {
        add_variants(node, state, then);
      } else if (node->kind == Node::kLexerState) {
        go_on_in(context(node->lexical.state, then));
      } else if (node->kind == Node::kLexed) {
        go_on_in(context(lexer.start(node->lexical.gap), inside(node->body, then)));
      } else if (state->guard->nullable && node->kind == Node::kLeave) {
        go_on_in(then);
      } else if (state->guard->nullable && node->body->productive &&
                 is_live(lexer.start(node->lexical.gap), then)) {
        go_on_in(inside(node->body, context(lexer.start(node->lexical.gap), then)));
      }
    }
    if (!state) continue;
    for (Node* ignored : state->gap->ignored) add_variants(ignored, state, inner);
  }
  sort_unique(items_);
  const State* closure = states_.state(items_, can_stop);
  start->closure.store(closure, std::memory_order_release);
  return closure;
}

void Lexing::add_variants(Node* lexeme, const LexerState* from, Context* then) {
  for (auto [terminal, to] : grammar_.lexer().variants(lexeme, from)) {
    arena_.work.spend(Work::kNewObject / 4);
    if (!is_live(to, then)) continue;
    Context* after = context(to, then);
    DfaState* dfa_state = terminal->dfa_state;
    if (!dfa_state || dfa_state->accepting) go_on_in(after);
    if (dfa_state && !(dfa_state->accepting && arena_.dfa.transitions(dfa_state).ranges.empty()))
      items_.push_back({dfa_state, after});
  }
}

void Lexing::go_on_in(Context* context) {
  arena_.work.spend(contexts_.size() / 8);
  if (std::ranges::find(contexts_, context) == contexts_.end()) contexts_.push_back(context);
}

// True if the state is safe, or if a lexeme that is already known to come next leaves a safe one.
bool Lexing::is_live_at_a_glance(const LexerState* state, const Context* context) {
  Separators& separators = grammar_.separators();
  if (separators.is_safe(state)) return true;
  if (!context->prediction || !separators.has_safe_states()) return false;
  return std::ranges::any_of(context->prediction->expected, [&](Frame next) {
    return next.node->kind == Node::kLexeme &&
           std::ranges::any_of(grammar_.lexer().variants(next.node, state),
                               [&](const Variant& variant) { return separators.is_safe(variant.to); });
  });
}

// Whether some path of frames, each crossed in turn, leads out of the lexed region. The search is
// depth-first, and mostly ends at the first parent, whose verdict an earlier one has left.
bool Lexing::is_live(const LexerState* state, Context* context) {
  const LexerLayer& lexer = grammar_.lexer();
  if (state != lexer.probe() && is_live_at_a_glance(state, context)) return true;
  auto verdict_of = [&](Place place) { return &verdicts_.get(place, [] { return uint64_t{kFirstSearch}; }); };
  uint64_t* const first = verdict_of({state, context});
  if (*first < kFirstSearch) return *first == kLive;
  *first = ++search_;
  visits_.assign(1, {{state, context}, first, 0});
  for (unexplored_.assign(1, 0); !unexplored_.empty();) {
    size_t at = unexplored_.back();
    unexplored_.pop_back();
    const Place place = visits_[at].place;
    for (auto [node, parent] : place.context->frames) {
      for (const Crossing* way = grammar_.crossings().of(node, place.state); way; way = way->next) {
        arena_.work.spend(2);
        const bool leaves = way->to == lexer.outside();
        if (leaves && place.state == lexer.probe() && parent == states_.top()) continue;
        uint64_t* verdict = leaves ? nullptr : verdict_of({way->to, parent});
        if (leaves || *verdict == kLive ||
            (way->to != lexer.probe() && grammar_.separators().is_safe(way->to))) {
          for (; at; at = visits_[at].came_from) *visits_[at].verdict = kLive;
          *first = kLive;
          return true;
        }
        if (*verdict == kDead || std::exchange(*verdict, search_) == search_) continue;
        unexplored_.push_back(visits_.size());
        visits_.push_back({{way->to, parent}, verdict, at});
      }
    }
  }
  for (const Visit& visit : visits_) *visit.verdict = kDead;
  return false;
}

// A guard takes the edge of its region for the end of the text, so it does not bind what lies beyond.
const ByteSet* Lexing::first_bytes(Context* context) {
  if (context->first_bytes) return context->first_bytes;
  LexerLayer& lexer = grammar_.lexer();
  const LexerState* state = state_of(context);
  const ByteSet* bytes = lexer.first_bytes(state);
  if (bytes != arena_.steps.all_bytes() && state->guard->nullable &&
      is_live(lexer.probe(), context->frames[0].parent)) {
    ByteSet more = *bytes;
    for (const Item& item : closure(context)->items) {
      more.add(arena_.dfa.transitions(item.dfa_state).bytes());
    }
    bytes = arena_.steps.intern(more);
  }
  return context->first_bytes = bytes;
}

}  // namespace constrained
