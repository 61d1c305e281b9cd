// Colouring. Each language is a list of patterns with their styles, tried in order at each place.

import { HighlightStyle, StreamLanguage, syntaxHighlighting, tags } from "./vendor/codemirror.js";

const DOUBLE_QUOTED = String.raw`"(?:[^"\\]|\\.)*"?`;
const QUOTED = String.raw`(?:${DOUBLE_QUOTED}|'(?:[^'\\]|\\.)*'?)`;
const CLASS = String.raw`\[\^?(?:[^\]\\]|\\.)*\]?`;
const COUNT = String.raw`\{\s*\d+\s*(?:,\s*\d*\s*)?\}`;

const LANGUAGES = {
  kbnf: {
    comments: { block: { open: "(*", close: "*)" } },
    patterns: [
      [String.raw`#\w*${QUOTED}(?:i\b)?`, "regexp"],
      [String.raw`${QUOTED}(?:i\b)?`, "string"],
      [String.raw`%\w+`, "keyword"],
      [String.raw`\w+(?=\s*(?:::)?=)`, "variableName.definition"],
      [String.raw`\w+`, "variableName"],
      [`::=|[=|?*+]|${COUNT}`, "operator"],
    ],
  },
  gbnf: {
    comments: { line: "#" },
    patterns: [
      ["#.*", "comment"],
      [DOUBLE_QUOTED, "string"],
      [String.raw`${CLASS}|\.|!?<[^>\s]*>`, "regexp"],
      [String.raw`[\w-]+(?=\s*::=)`, "variableName.definition"],
      [String.raw`[\w-]+`, "variableName"],
      [`::=|[|?*+]|${COUNT}`, "operator"],
    ],
  },
  lark: {
    comments: { line: "//" },
    patterns: [
      ["(?://|#).*", "comment"],
      [`${DOUBLE_QUOTED}i?`, "string"],
      [String.raw`/(?:[^/\\]|\\.)+/[imslux]*|<[^>\s]*>`, "regexp"],
      [String.raw`%\w+`, "keyword"],
      [String.raw`\w+(?=(?:\{[^}]*\})?(?:\.-?\d+)?\s*:)`, "variableName.definition"],
      [String.raw`\d+`, "number"],
      [String.raw`\w+`, "variableName"],
      [String.raw`->|\.\.|[:|?*+~!]`, "operator"],
    ],
  },
  regex: {
    patterns: [
      [String.raw`${CLASS}|\\.|\.`, "regexp"],
      [String.raw`\(\?P?<\w+>`, "variableName.definition"],
      [String.raw`\(\?<?[:=!]|[()|?*+^$]|${COUNT}`, "operator"],
      [".", "string"],
    ],
  },
  schema: {
    patterns: [
      ["#.*", "comment"],
      [String.raw`(?:${QUOTED}|[\w$-]+)(?=\s*:)`, "propertyName"],
      [QUOTED, "string"],
      [String.raw`-?\d[\d.eE+-]*`, "number"],
      [String.raw`(?:true|false|null)\b`, "keyword"],
      [String.raw`\w+`, "string"],
    ],
  },
};

const COLOURS = HighlightStyle.define([
  { tag: tags.comment, class: "comment" },
  { tag: tags.string, class: "string" },
  { tag: [tags.regexp, tags.number], class: "pattern" },
  { tag: [tags.keyword, tags.operator], class: "operator" },
  { tag: tags.definition(tags.variableName), class: "definition" },
  { tag: tags.propertyName, class: "property" },
]);

export function colouring(language) {
  const { comments, patterns } = LANGUAGES[language];
  const styles = patterns.map(([source, style]) => [new RegExp(`^(?:${source})`), style]);
  const block = comments?.block;

  function token(stream, state) {
    if (state.isInComment || (block && stream.match(block.open))) {
      state.isInComment = !(stream.skipTo(block.close) && stream.match(block.close));
      if (state.isInComment) stream.skipToEnd();
      return "comment";
    }
    for (const [pattern, style] of styles) if (stream.match(pattern)) return style;
    stream.next();
    return null;
  }

  const startState = () => ({ isInComment: false });
  const languageData = { commentTokens: comments };
  return [StreamLanguage.define({ startState, token, languageData }), syntaxHighlighting(COLOURS)];
}
