// The editor of the format, and the list of problems below it.

import { ArrowGroup, byId, counted, element, prose, setVerdict, unitOffsets } from "./dom.js";
import { colouring } from "./languages.js";
import * as cm from "./vendor/codemirror.js";

/** What both of the page's editors have. Tab is left alone, so that it moves the focus. */
export const basics = (label) => [
  cm.history(),
  cm.highlightSpecialChars({ addSpecialChars: /[\u00a0\u202f\u2060]/g }),
  cm.keymap.of([...cm.defaultKeymap, ...cm.historyKeymap]),
  cm.EditorView.lineWrapping,
  cm.EditorView.contentAttributes.of({ "aria-label": label }),
];

/** Replaces all of an editor's text, as one step that can be undone. */
export function replaceText(view, text, cursor = 0) {
  if (text === view.state.doc.toString()) return;
  const changes = { from: 0, to: view.state.doc.length, insert: text };
  view.dispatch({ changes, selection: { anchor: cursor }, annotations: cm.isolateHistory.of("full") });
}

export class FormatEditor {
  #view = new cm.EditorView({ parent: byId("editor") });
  #problems = new ArrowGroup(byId("problems"));
  #states = new Map(); // Each document keeps its history of undo while another is shown.
  #document;
  #rules = new Map(); // Where each is defined.

  constructor(onEdit) {
    this.onEdit = onEdit;
  }

  open(document) {
    if (this.#document) this.#states.set(this.#document, this.#view.state);
    this.#document = document;
    this.#view.setState(this.#states.get(document) ?? this.#newState(document));
    this.replace(document.state.source);
  }

  replace(source) {
    replaceText(this.#view, source);
  }

  insert(offset, text) {
    this.#view.dispatch({
      changes: { from: offset, insert: text },
      annotations: cm.isolateHistory.of("full"),
    });
  }

  /** Puts the cursor at an offset of the server's. */
  reveal(offset) {
    const anchor = unitOffsets(this.#view.state.doc.toString())(offset);
    this.#view.dispatch({ selection: { anchor }, scrollIntoView: true });
    this.#view.focus();
  }

  /** The diagnosis must be that of the present text. */
  show({ findings, examples, rules, isFinal }) {
    const failures = examples
      .filter(({ failure }) => failure)
      .map(({ start, end, failure }) => ({ start, end, severity: "error", message: failure }));
    const diagnostics = [...findings, ...failures].sort((a, b) => a.start - b.start);
    const { doc } = this.#view.state;
    const units = unitOffsets(doc.toString());
    const marks = diagnostics.map(({ start, end, severity, message, fix }) => ({
      from: units(start),
      to: units(end),
      severity,
      message,
      renderMessage: () => element("span", {}, prose(message)),
      actions: fix ? [{ name: `Change to ${fix.text}`, apply: () => this.#apply(fix, doc) }] : [],
    }));
    this.#view.dispatch(cm.setDiagnostics(this.#view.state, marks));
    this.#rules = new Map(Object.entries(rules));
    this.#problems.fill(diagnostics.map((each) => this.#problemRow(each, doc, units(each.start))));

    const errors = diagnostics.filter(({ severity }) => severity === "error").length;
    const warnings = diagnostics.length - errors;
    const counts = [errors && counted(errors, "error"), warnings && counted(warnings, "warning")];
    const tone = errors ? "bad" : warnings ? "open" : "good";
    setVerdict(byId("summary"), tone, counts.filter(Boolean).join(", ") || "No problems");
    byId("pending").hidden = isFinal;
  }

  #problemRow({ start, severity, code, message, fix }, doc, at) {
    const line = doc.lineAt(at);
    const column = [...line.text.slice(0, at - line.from)].length + 1;
    const place = element("span", { className: "place" }, `${line.number}:${column}`);
    const kind = severity === "warning" && element("span", { className: "muted" }, ` ${code}`);
    const text = element("span", {}, prose(message), kind);
    return element(
      "li",
      { className: severity },
      element("button", { className: "problem", onclick: () => this.reveal(start) }, place, text),
      fix && element("button", { onclick: () => this.#apply(fix, doc) }, `Change to ${fix.text}`),
    );
  }

  #apply({ start, end, text }, doc) {
    if (doc !== this.#view.state.doc) return; // The offsets are outdated, and new ones are on their way.
    const units = unitOffsets(doc.toString());
    const changes = { from: units(start), to: units(end), insert: text };
    this.#view.dispatch({ changes, selection: { anchor: changes.from + text.length }, scrollIntoView: true });
    this.#view.focus();
  }

  #goToDefinition(at) {
    const { from, text } = this.#view.state.doc.lineAt(at);
    const words = [...text.matchAll(/[\w-]+/g)];
    const [name] =
      words.find((word) => word.index <= at - from && at - from <= word.index + word[0].length) ?? [];
    if (this.#rules.has(name)) this.reveal(this.#rules.get(name));
    return this.#rules.has(name);
  }

  #complete(context) {
    const word = context.matchBefore(/[\w-]+/);
    const style = cm.syntaxTree(context.state).resolveInner(context.pos, -1).name;
    const isAtHead = word && context.state.doc.lineAt(word.from).from === word.from;
    if (!context.explicit && (style !== "variableName" || isAtHead)) return null;
    const options = [...this.#rules.keys()].map((label) => ({ label }));
    return { from: word?.from ?? context.pos, options, validFor: /^[\w-]*$/ };
  }

  #newState({ state, language }) {
    const extensions = [
      basics("Format"),
      colouring(language),
      cm.lintGutter(),
      cm.lineNumbers(),
      cm.highlightActiveLine(),
      cm.bracketMatching(),
      // With nothing selected at first, Enter after a whole name still starts a new line.
      cm.autocompletion({
        override: [(context) => this.#complete(context)],
        icons: false,
        selectOnOpen: false,
      }),
      cm.keymap.of([
        ...cm.searchKeymap,
        { key: "F8", run: cm.nextDiagnostic, shift: cm.previousDiagnostic },
        {
          key: "Mod-b",
          run: (view) => this.#goToDefinition(view.state.selection.main.head),
          preventDefault: true,
        },
      ]),
      cm.EditorView.domEventHandlers({
        mousedown: (event, view) =>
          (event.ctrlKey || event.metaKey) && this.#goToDefinition(view.posAtCoords(event, false)),
      }),
      cm.placeholder("Write a format here, or press Reset for an example."),
      cm.EditorView.updateListener.of(
        (update) => update.docChanged && this.onEdit(update.state.doc.toString()),
      ),
    ];
    return cm.EditorState.create({ doc: state.source, extensions });
  }
}
