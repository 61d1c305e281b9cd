// Ties the page together. An edit asks for a diagnosis, and each diagnosis refreshes the pane that is shown.

import { Latest, request, Unreachable } from "./api.js";
import { documentsOf, FileDocument } from "./documents.js";
import { ArrowGroup, byId, element, prose, setRules } from "./dom.js";
import { FormatEditor } from "./editor.js";
import { setBanner, setUpSplitter, setUpTheme, Tabs } from "./frame.js";
import { DiagramPane } from "./panes/diagram.js";
import { ExamplesPane } from "./panes/examples.js";
import { MaskPane } from "./panes/mask.js";
import { RunPane } from "./panes/run.js";
import { SamplesPane } from "./panes/samples.js";
import { TryPane } from "./panes/try.js";
import { recall, remember } from "./storage.js";

/** A pane has `open()`, for another document, and `update()`, which is called only if the format compiles. */
class Playground {
  #checks = new Latest();
  #problem; // Why the latest use of the server or of the file failed.
  /** Requests for what the pane shows. */
  views = new Latest();
  /** That of the present text, or null while it is on its way. */
  diagnosis = null;

  constructor(setup) {
    this.setup = setup;
    this.documents = documentsOf(setup);
    this.editor = new FormatEditor((source) => this.#change({ source }));
    this.tabs = new Tabs(() => this.updatePane());
    const kinds = {
      try: TryPane,
      mask: MaskPane,
      examples: ExamplesPane,
      samples: SamplesPane,
      diagram: DiagramPane,
      run: RunPane,
    };
    this.panes = Object.fromEntries(Object.entries(kinds).map(([name, Pane]) => [name, new Pane(this)]));
    this.#connectControls();
  }

  async start() {
    const [first] = this.documents;
    this.file = first instanceof FileDocument ? first : null;
    await this.#reporting(() => this.file?.refresh());
    this.#open(this.file ?? this.documents.find(({ id }) => id === recall("document")) ?? first);
    addEventListener("focus", () => this.#comeBack());
    document.addEventListener("visibilitychange", () => document.hidden || this.#comeBack());
  }

  /** With no rule, it is tried on the whole format. */
  tryText(text, rule) {
    const start = rule ?? this.diagnosis?.start ?? null;
    if (start !== this.document.state.start) this.#change({ start });
    this.panes.try.setText(text);
    this.tabs.select("try");
  }

  async updatePane() {
    if (!this.diagnosis) return;
    const panel = byId(this.tabs.selected);
    let problem = this.diagnosis.compiles ? null : "This view will follow once the format has no errors.";
    panel.ariaBusy = true;
    try {
      this.views.abort();
      if (!problem) await this.panes[panel.id].update();
    } catch (error) {
      problem = error.message;
    }
    panel.ariaBusy = false;
    panel.classList.toggle("stale", Boolean(problem));
    if (!problem) panel.classList.remove("unfilled");
    byId("view-error").hidden = !problem;
    byId("view-error").replaceChildren(...prose(problem ?? ""));
  }

  #open(document) {
    this.document = document;
    remember("document", document.id);
    this.editor.open(document);
    for (const [name, pane] of Object.entries(this.panes)) {
      pane.open?.();
      byId(name).classList.add("unfilled"); // What it shows belongs to another document.
    }
    const { options } = document.state;
    byId("whitespace").value = options.whitespace;
    byId("key-order").value = options.key_order;
    byId("extra-keys").checked = options.extra_keys;
    byId("grammar-options").hidden = !document.isGrammar;
    byId("schema-options").hidden = document.language !== "schema";
    this.#change({});
  }

  #change(changes) {
    this.document.change(changes);
    this.diagnosis = null;
    this.views.abort();
    this.#check(); // At once: the server drops a request that a later one aborts before its turn.
    byId("findings").ariaBusy = byId("pending").hidden = true;
    this.#showStatus();
  }

  /** The findings come first, since the examples may take much longer. */
  async #check() {
    try {
      this.diagnosis = await this.#checks.request("check", this.document.draft);
      if (this.#problem instanceof Unreachable) this.#report(null);
      setRules(byId("start"), "default", Object.keys(this.diagnosis.rules), this.document.state.start);
      this.#showDiagnosis(!this.diagnosis.examples.length);
      this.updatePane();
      if (!this.diagnosis.isFinal) {
        Object.assign(this.diagnosis, await this.#checks.request("examples", this.document.draft));
        this.#showDiagnosis(true);
        if (this.tabs.selected === "examples") this.updatePane();
      }
    } catch (error) {
      this.#report(error);
    }
  }

  #showDiagnosis(isFinal) {
    this.diagnosis.isFinal = isFinal;
    byId("findings").ariaBusy = !isFinal;
    this.editor.show(this.diagnosis);
    if (isFinal) this.panes.examples.showCount();
  }

  /** The file or its imports may have changed while the user was in another window. */
  async #comeBack() {
    await this.#reporting(async () => {
      if ((await request("setup")).file?.path !== this.setup.file?.path) location.reload();
      else await this.file?.refresh();
    });
    this.#change({});
  }

  async #reporting(action) {
    try {
      await action();
      this.#report(null);
    } catch (error) {
      this.#report(error);
    }
    if (this.document) this.editor.replace(this.document.state.source);
  }

  #report(error) {
    this.#problem = error;
    if (this.document) this.#showStatus();
  }

  #showStatus() {
    const { name, isEdited, isKept, status, canSave, conflict } = this.document;
    document.title = `${isEdited && canSave ? "● " : ""}${this.document.title} – constrained playground`;
    byId("saved").textContent = status;
    byId("save").hidden = !canSave;
    byId("reset").hidden = Boolean(canSave && this.document.state.exists);
    for (const button of this.switcher.items) button.ariaPressed = button.value === this.document.id;

    const adopt = () => this.#reporting(() => this.file.adopt(this.file.conflict));
    if (this.#problem) setBanner(this.#problem.message);
    else if (conflict?.text === null) setBanner(`${name} is no longer on disk.`, { "Keep my text": adopt });
    else if (conflict) {
      const message = `${name} has changed on disk, so your text can't be saved over it.`;
      setBanner(`${message} Once it is loaded, Undo brings your text back.`, { "Load it from disk": adopt });
    } else setBanner(isKept ? null : "This browser can't keep your work over a reload. Save or download it.");
  }

  #save() {
    if (this.document.canSave) return this.#reporting(() => this.document.save());
    this.#download();
  }

  #download() {
    const href = URL.createObjectURL(new Blob([this.document.state.source]));
    element("a", { href, download: this.document.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  #connectControls() {
    this.switcher = new ArrowGroup(byId("documents"));
    const button = (each) =>
      element("button", { value: each.id, onclick: () => this.#open(each) }, each.title);
    this.switcher.fill(this.documents.map(button));
    byId("save").onclick = () => this.#save();
    byId("download").onclick = () => this.#download();
    byId("reset").onclick = () => {
      const { state, starter } = this.document;
      this.editor.replace(state.base ?? starter.source);
      if (starter.text) this.panes.try.setText(starter.text);
    };
    byId("start").onchange = ({ target }) => this.#change({ start: target.value || null });
    byId("schema-options").onchange = () => {
      const options = {
        whitespace: byId("whitespace").value,
        key_order: byId("key-order").value,
        extra_keys: byId("extra-keys").checked,
      };
      this.#change({ options });
    };
    addEventListener("keydown", (event) => {
      if (event.key?.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      if (!event.repeat) this.#save();
    });
    addEventListener("beforeunload", (event) => {
      if (this.documents.some((each) => each.isEdited && !each.isKept)) event.preventDefault();
    });
  }
}

setUpTheme();
setUpSplitter();
await new Playground(await request("setup")).start();
