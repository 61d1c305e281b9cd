// The examples in the format's own text, and whether each holds.

import { ArrowGroup, byId, counted, element, prose, setVerdict } from "../dom.js";

const COMMENTS = {
  kbnf: (line) => `(* ${line.replaceAll("*)", "\\x2a)")} *)`,
  gbnf: (line) => `# ${line}`,
  lark: (line) => `// ${line}`,
};

/** The line that, added to a grammar's text, makes a text one of its examples. */
export function exampleComment({ language, state }, accepted, text) {
  const head = `${accepted ? "accept" : "reject"} ${state.start ?? ""}`.trim();
  const line = `${head}: ${JSON.stringify(text)}`;
  return `${state.source.endsWith("\n") ? "" : "\n"}${COMMENTS[language](line)}\n`;
}

export function textCard(text, onclick, ...notes) {
  const shown = text ? element("pre", {}, text) : element("i", { className: "muted" }, "the empty text");
  return element("button", { className: "card", onclick }, shown, notes);
}

export class ExamplesPane {
  #list = new ArrowGroup(byId("examples-list"));

  constructor(playground) {
    this.playground = playground;
  }

  showCount() {
    const { examples, compiles } = this.playground.diagnosis;
    const holding = examples.filter(({ failure }) => !failure).length;
    const count = compiles && examples.length ? `${holding}/${examples.length}` : "";
    setVerdict(byId("example-count"), holding === examples.length ? "good" : "bad", count);
  }

  update() {
    const {
      diagnosis: { examples, unreached = [], isFinal },
      document,
    } = this.playground;
    if (!isFinal) return new Promise(() => {}); // The pane stays busy until the examples have run.
    const failed = examples.filter(({ failure }) => failure).length;
    const verb = examples.length === 1 ? "holds" : "hold";
    const verdict = `${examples.length - failed} of ${counted(examples.length, "example")} ${verb}.`;
    if (examples.length) setVerdict(byId("examples-verdict"), failed ? "bad" : "good", verdict);
    else setVerdict(byId("examples-verdict"), "none", "No examples.");
    this.#list.fill(examples.map((example) => this.#card(example)));
    const names = unreached.map((name) => `\`${name}\``).join(", ");
    const note = examples.length ? names && `No accepted example uses ${names}.` : advice(document);
    byId("examples-note").replaceChildren(...prose(note));
  }

  #card({ text, accepted, rule, failure }) {
    const onclick = () => this.playground.tryText(text, rule);
    const card = textCard(
      text,
      onclick,
      failure && element("span", { className: "failure" }, prose(failure)),
    );
    const label = element("span", { className: "kind" });
    setVerdict(label, failure ? "bad" : "good", `${accepted ? "accept" : "reject"} ${rule ?? ""}`);
    card.prepend(label);
    return card;
  }
}

function advice({ language }) {
  if (language === "regex") return "A regex has no place for them. A grammar or a schema does.";
  if (language === "schema") return 'List values that must be accepted under the schema\'s `"examples"`.';
  return `Write a comment such as \`${COMMENTS[language]('accept: "text"')}\`, or keep a text from Try.`;
}
