#include "parser/lexer_layer.hpp"

#include "parser/grammar.hpp"

namespace constrained {
namespace {

bool is_literal(const Expr* expr) {
  while (expr->kind == Kind::Concat && expr->head()->is_ascii_character()) expr = expr->tail();
  return expr->is_ascii_character() || expr->kind == Kind::Empty;
}

}  // namespace

void LexerLayer::define(Node* node, const Lexeme& lexeme) {
  node->kind = Node::kLexeme;
  node->lexical.lexeme = lexemes_.emplace_back(pool_.make<Lexeme>(lexeme));
}

const Gap* LexerLayer::gap(std::span<Node* const> ignored, std::span<Expr* const> classes,
                           std::span<const Gap::Exception> exceptions) {
  // A gap where nothing is ignored stays apart from its equals, and so has followers of its own. Only a
  // margin follows a line break, and the separators must not ask for one after another margin.
  const Gap* own = nullptr;
  const Gap*& plain = ignored.empty() && exceptions.empty()
                          ? own
                          : plain_gaps_[{{ignored.begin(), ignored.end()}, {classes.begin(), classes.end()}}];
  if (!plain) {
    Gap* fresh = pool_.make<Gap>(pool_.copy(ignored), pool_.copy(classes));
    plain = fresh->without_exceptions = fresh;
  }
  return exceptions.empty() ? plain
                            : pool_.make<Gap>(plain->ignored, plain->classes, pool_.copy(exceptions), plain);
}

const LexerState* LexerLayer::state(Expr* guard, const Gap* gap, uint64_t before) {
  LexerState& state = states_.get({guard, gap, before}, [&] { return LexerState{guard, gap, before}; });
  if (!state.node) {
    state.node = pool_.make<Node>(Node::kLexerState);
    state.node->lexical.state = &state;
  }
  return &state;
}

std::span<const Variant> LexerLayer::variants(Node* lexeme, const LexerState* from) {
  return variants_.get({lexeme, from}, [&] { return compute_variants(lexeme, from); });
}

bool LexerLayer::lets_all_through(Expr* guard, Expr* open) {
  Exprs& exprs = arena_.exprs;
  if (exprs.guard_at_exit(open) != exprs.nothing()) return false;
  const Edges allowed = exprs.edges(guard);
  auto found = allowed.begin();
  arena_.work.spend(1 + exprs.edges(open).size() / 8);
  return std::ranges::all_of(exprs.edges(open), [&](const Edge& edge) {
    if (found != allowed.end() && found->last < edge.first)
      found = std::ranges::lower_bound(found, allowed.end(), edge.first, {}, &Edge::last);
    return found != allowed.end() && found->first <= edge.first && found->last >= edge.last &&
           found->target == exprs.anything();
  });
}

Expr* LexerLayer::open(Expr* pattern, uint64_t before) {
  const bool has_character = before != LexerState::kNoCharacter;
  return arena_.exprs.open(pattern,
                           has_character ? std::optional(static_cast<char32_t>(before)) : std::nullopt);
}

std::span<const Variant> LexerLayer::compute_variants(Node* node, const LexerState* from) {
  auto [contest, own_gap] = *node->lexical.lexeme;
  if (from == probe()) {
    if (arena_.exprs.guard_at_exit(open(contest.pattern, from->before)) == arena_.exprs.nothing()) return {};
    return pool_.copy(std::array{Variant{grammar_.end(), from}});
  }
  const auto exceptions = own_gap ? from->gap->exceptions : std::span<const Gap::Exception>();
  if (auto found = std::ranges::find(exceptions, contest, &Gap::Exception::first); found != exceptions.end())
    contest = found->second;
  const Gap* gap = own_gap ? own_gap : from->gap;
  std::vector<Variant> found;
  for (auto [terminal, guard, last] : readings({contest, from->guard, from->before}, gap->classes))
    found.push_back({terminal, state(guard, gap, last)});
  return pool_.copy(found);
}

// Regions may differ in their classes, which the key does not hold. Few have any.
std::span<const LexerLayer::Reading> LexerLayer::readings(const ReadingKey& key,
                                                          std::span<Expr* const> classes) {
  if (!classes.empty()) return compute_readings(key, classes);
  return readings_.get(key, [&] { return compute_readings(key, classes); });
}

std::span<const LexerLayer::Reading> LexerLayer::compute_readings(const ReadingKey& key,
                                                                  std::span<Expr* const> classes) {
  Exprs& exprs = arena_.exprs;
  const auto [pattern, rivals, excluded] = key.contest;
  Expr* const any_text = exprs.anything();
  Expr* own = open(pattern, key.before);
  if (key.guard != any_text && lets_all_through(key.guard, own))
    return readings({key.contest, any_text, key.before}, classes);

  Expr* contested = exprs.contest(exprs.intersect(key.guard, own), open(rivals, key.before));
  const bool is_plain = contested == own && !(pattern->features & kAssertion);
  std::vector<Reading> found;
  auto add = [&](Expr* texts, Expr* guard, uint64_t last) {
    if (Node* terminal = grammar_.terminal(texts); terminal->productive)
      found.push_back({terminal, guard, last});
  };
  for (Expr* guard : is_plain ? std::span(&any_text, 1) : exprs.guards_of(contested)) {
    Expr* texts = is_plain || is_literal(pattern) ? pattern : exprs.leaving(contested, guard);
    texts = exprs.intersect(texts, exprs.complement(excluded));
    if (classes.empty()) add(texts, guard, LexerState::kNoCharacter);
    if (!classes.empty() && texts->nullable) add(exprs.empty(), guard, key.before);
    for (Expr* each : classes)
      add(exprs.intersect(texts, exprs.concat(any_text, each)), guard, each->edges[0].first);
  }
  return pool_.copy(found);
}

// A guard such as "no \w" lets most lead bytes through. Few lexemes begin with what is left of those, and
// without them no token leaves a name inside a word of another script.
const ByteSet* LexerLayer::first_bytes(const LexerState* state) {
  if (state->first_bytes) return state->first_bytes;
  if (state->guard == arena_.exprs.anything()) return state->first_bytes = arena_.steps.all_bytes();
  Exprs& exprs = arena_.exprs;
  if (!any_beginning_) {
    std::vector<Expr*> beginnings;
    for (const Lexeme* lexeme : lexemes_) {
      // A lookbehind may hold after some text and not at the start.
      Expr* pattern =
          lexeme->contest.pattern->features & kBehind && !(lexeme->gap && lexeme->gap->classes.empty())
              ? exprs.anything()
              : lexeme->contest.pattern;
      beginnings.push_back(exprs.open(pattern, std::nullopt));
    }
    sort_unique(beginnings);
    EdgeList edges;
    for (Expr*& each : beginnings) {
      edges.clear();
      for (const Edge& edge : exprs.edges(each)) append(edges, {edge.first, edge.last, exprs.anything()});
      each = exprs.table(edges);
    }
    any_beginning_ = exprs.alt(beginnings);
  }
  Expr* next = exprs.intersect(state->guard, any_beginning_);
  ByteSet bytes = exprs.alive(next) ? arena_.dfa.transitions(arena_.dfa.of(next)).bytes() : ByteSet();
  return state->first_bytes = arena_.steps.intern(bytes);
}

}  // namespace constrained
