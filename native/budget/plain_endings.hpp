// Most expressions are *plain*: texts, classes, choices, repeats and quotes, perhaps in a JSON string. Their
// shortest text can be read off their structure, without the derivatives that a search would make.
#pragma once

#include "budget/spelling.hpp"

namespace constrained {

class PlainEndings {
 public:
  PlainEndings(Arena& arena, const ByteTokens& bytes) : arena_(arena), bytes_(bytes) {}

  // Nothing if the state is not plain, or if its ending has a byte that is no token.
  std::optional<Weight> weight(const DfaState* dfa_state);
  // The state must have a weight.
  std::string text(const DfaState* dfa_state);

 private:
  struct Question {
    Expr* expr;
    uint64_t in_json;
  };
  struct Block {
    const char32_t* start;
    uint64_t size, in_json;
  };
  struct Answer {
    Weight weight;                    // At least kNonTokenByte if there is no plain ending.
    Expr* choice = nullptr;           // The lightest part of a choice.
    std::u32string_view quoted = {};  // The rest of a quote, or of a listed text.
  };

  Answer answer(Expr* expr, bool in_json);
  Answer compute(Expr* expr, bool in_json);
  Answer lightest_part(Expr* choice, bool in_json);
  Answer lightest_text(const Occurrences& listed, bool in_json);
  Weight weight(std::u32string_view text, bool in_json);
  void append(std::string& text, Expr* expr, bool in_json);

  Arena& arena_;
  const ByteTokens& bytes_;
};

}  // namespace constrained
