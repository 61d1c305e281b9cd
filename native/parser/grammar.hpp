// Owns a grammar's nodes. It removes every arc into a node that matches nothing (an unproductive one), which
// is what makes masks exact: whatever the parser predicts can be finished.
#pragma once

#include "lexer/arena.hpp"
#include "parser/crossings.hpp"
#include "parser/members.hpp"
#include "parser/separators.hpp"

namespace constrained {

class Grammar {
 public:
  Grammar(Arena& arena, Pool& pool)
      : arena_(arena),
        pool_(pool),
        end_(pool.make<Node>(Node::kEnd)),
        members_(pool, arena.exprs, arena.dfa, arena.work, end_) {}

  Node* end() const { return end_; }
  std::span<Node* const> declared() const { return declared_; }
  Members& members() { return members_; }
  bool has_lexer() const { return !regions_.empty(); }
  Crossings& crossings() { return *crossings_; }
  Separators& separators() { return *separators_; }
  LexerLayer& lexer() { return lexer_ ? *lexer_ : lexer_.emplace(arena_, *this, pool_); }
  Node* leave() const { return leave_; }
  std::span<Node* const> embedded() const { return embedded_; }

  // Nodes are declared first and defined later, as they may refer to each other.
  Node* declare();
  void define_rule(Node* node, std::span<const Arc> arcs);
  void define_repeat(Node* node, Node* body, uint32_t least, uint32_t most);
  // A kLexed or kEmbedded node.
  void define_edge(Node* node, Node::Kind kind, Node* body, const Gap* gap);
  Node* terminal(Expr* expr);
  Node* special_token(TokenId token);
  // What is left of a defined repeat after some rounds.
  Node* rest_of_repeat(Node* body, uint32_t least, uint32_t most);

  // Call once all are defined. Afterwards no arc leads into a dead end.
  void prune();

  std::span<const Arc> arcs(Node* node) {
    assert(node->productive && node->kind != Node::kAfterKey);
    if (!node->expanded) expand(node);
    return node->arcs;
  }

 private:
  struct RepeatKey {
    Node* body;
    uint32_t least, most;
  };

  bool is_productive(Node* node);
  void mark_productive();
  bool mark_productive_regions();
  void expand(Node* node);

  Arena& arena_;
  Pool& pool_;
  Node* end_;
  Members members_;
  Node* leave_ = pool_.make<Node>(Node::kLeave);
  std::optional<LexerLayer> lexer_;
  std::optional<Crossings> crossings_;
  std::optional<Separators> separators_;
  std::vector<Node*> declared_, regions_, embedded_;
  Memo<Expr*, Node*> terminals_{pool_};
  Memo<TokenId, Node*> special_tokens_{pool_};
  Memo<RepeatKey, Node*> repeats_{pool_};
};

}  // namespace constrained
