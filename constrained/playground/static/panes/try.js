// A text to try: marked up to where it fits, with what could come next, and its tree.

import { ArrowGroup, byId, counted, element, prose, setVerdict, unitOffsets, visible } from "../dom.js";
import { basics, replaceText } from "../editor.js";
import * as cm from "../vendor/codemirror.js";
import { exampleComment } from "./examples.js";
import { Tree } from "./tree.js";

/** A layer of marked stretches, which move with the text until they are set again. */
function markLayer() {
  const set = cm.StateEffect.define();
  const field = cm.StateField.define({
    create: () => cm.Decoration.none,
    update: (marks, { effects, changes }) =>
      effects.find((each) => each.is(set))?.value ?? marks.map(changes),
    provide: (marks) => cm.EditorView.decorations.from(marks),
  });
  function mark(view, stretches) {
    const marks = stretches
      .filter(([, from, to]) => from < to && to <= view.state.doc.length)
      .map(([name, from, to]) => cm.Decoration.mark({ class: name }).range(from, to));
    view.dispatch({ effects: set.of(cm.Decoration.set(marks, true)) });
  }
  return { field, mark };
}

export class TryPane {
  #view = new cm.EditorView({ parent: byId("try-text") });
  #fit = markLayer();
  #node = markLayer();
  #continuations = new ArrowGroup(byId("try-continuations"));
  #tree = new Tree(byId("try-tree"), (from, to) => this.#node.mark(this.#view, [["node", from, to]]));

  constructor(playground) {
    this.playground = playground;
    byId("try-tokens").onclick = () => playground.panes.mask.showText(this.#text);
  }

  get #text() {
    return this.#view.state.doc.toString();
  }

  open() {
    const extensions = [
      basics("Text to try"),
      this.#fit.field,
      this.#node.field,
      cm.placeholder("Type a text to try"),
      // A format may ask for \r, so that stays a character of the text, except where it is pasted.
      cm.EditorState.lineSeparator.of("\n"),
      cm.EditorView.clipboardInputFilter.of((text) => text.replaceAll("\r\n", "\n")),
      cm.EditorView.updateListener.of((update) => update.docChanged && this.#edited()),
    ];
    this.#view.setState(
      cm.EditorState.create({ doc: this.playground.document.state.text ?? "", extensions }),
    );
  }

  setText(text) {
    replaceText(this.#view, text, text.length);
  }

  #edited() {
    this.playground.document.change({ text: this.#text });
    this.playground.updatePane();
  }

  async update() {
    const { document, diagnosis, views } = this.playground;
    const example = diagnosis.examples.find(({ accepted, rule }) => accepted && !rule);
    if (document.state.text === null && example) this.setText(example.text);
    const text = this.#text;
    const trial = await views.request("try", { ...document.draft, text });
    const units = unitOffsets(text);
    const [fits, afterFault] = [units(trial.fits), units(trial.fits + 1)];
    const isMatch = fits === text.length && trial.can_stop;
    this.#fit.mark(this.#view, [
      ["fits", 0, fits],
      ["fault", fits, afterFault],
      ["rest", afterFault, text.length],
    ]);
    this.#showVerdict(text, fits, afterFault, isMatch);
    this.#showNext(trial, text.slice(0, fits), fits < text.length);
    this.#offerAsExample(text, isMatch);
    byId("try-parse").hidden = !isMatch;
    const rows = trial.tree.map((row) => ({ ...row, start: units(row.start), end: units(row.end) }));
    this.#tree.show(
      rows,
      text,
      trial.is_tree_cut && `Only the first ${counted(rows.length, "node")} are shown.`,
    );
  }

  #showVerdict(text, fits, afterFault, isMatch) {
    const verdict = byId("try-verdict");
    const { start } = this.playground.document.state;
    const rule = start ? ` \`${start}\`` : "";
    if (isMatch) return setVerdict(verdict, "good", prose(`It matches${rule}.`));
    if (fits === text.length)
      return setVerdict(verdict, "open", prose(`It fits${rule} so far, but is not finished.`));
    const lines = text.slice(0, fits).split("\n");
    const place = `line ${lines.length}, column ${[...lines.at(-1)].length + 1}`;
    const found = element("code", {}, visible(text.slice(fits, afterFault)));
    setVerdict(verdict, "bad", prose(`It fails${rule} at ${place}, on `), found);
  }

  #showNext({ expected, continuations, can_stop }, prefix, hasFailed) {
    byId("try-next").hidden = !expected.length && !hasFailed;
    byId("try-next").firstElementChild.textContent = hasFailed ? "Expected there" : "Could come next";
    const words = [...expected, ...(can_stop ? ["the end of the text"] : [])];
    const word = (each) =>
      element("li", {}, /^(`|the |one of |a )/.test(each) ? prose(each) : element("code", {}, each));
    byId("try-expected").replaceChildren(...words.map(word));
    const chip = (next) => {
      const onclick = () => {
        this.setText(prefix + next);
        this.#view.focus();
      };
      const title = hasFailed ? "Write this in the place of the rest" : "Add this to the text";
      return element(
        "button",
        { className: "chip", title, "aria-label": JSON.stringify(next), onclick },
        visible(next),
      );
    };
    this.#continuations.fill(continuations.map(chip));
  }

  #offerAsExample(text, isMatch) {
    const { document, diagnosis, editor } = this.playground;
    const rule = document.state.start;
    const isKnown = diagnosis.examples.some(
      (each) => each.text === text && (each.rule ?? diagnosis.start) === rule,
    );
    const button = byId("try-keep");
    button.hidden = !document.isGrammar || isKnown || !text;
    button.textContent = `Keep as ${isMatch ? "accept" : "reject"} example`;
    button.onclick = () => {
      editor.insert(document.state.source.length, exampleComment(document, isMatch, text));
      this.#view.focus();
    };
  }
}
