// The documents that one can edit: FILE, and a scratch document for each language.

import { request } from "./api.js";
import { recall, remember } from "./storage.js";

export class Document {
  /** `state` is all that outlives a reload. Its `base` is the source as it was opened or last saved. */
  constructor({ id, key, language, title, name, starter }) {
    Object.assign(this, { id, key, language, title, name, starter });
    const { source, text, prompt } = starter;
    const options = { whitespace: "flexible", key_order: "schema", extra_keys: true };
    this.state = { source, base: source, text, prompt, start: null, options, ...recall(key) };
    this.isKept = true;
  }

  get isGrammar() {
    return !["regex", "schema"].includes(this.language);
  }

  get isEdited() {
    return this.state.source !== this.state.base;
  }

  get status() {
    return this.isEdited && this.isKept ? "Kept in this browser" : "";
  }

  /** The part of a request that says what to compile. */
  get draft() {
    const { source, start, options } = this.state;
    return { document: this.id, source, start, options };
  }

  change(changes) {
    this.isKept = remember(this.key, Object.assign(this.state, changes));
  }
}

export class FileDocument extends Document {
  /** What is on disk, while that differs from the version that the unsaved edits started from. */
  conflict = null;

  constructor(file, starter) {
    const { language, name } = file;
    // A file's text to try is chosen from its examples, once they are known.
    starter = { ...starter, text: null, prompt: "" };
    super({ id: "file", key: `file:${file.path}`, language, title: name, name, starter });
    this.canSave = !file.is_built_in;
  }

  get status() {
    if (!this.canSave) return super.status || "Built in";
    return this.isEdited ? "Unsaved changes" : this.state.exists ? "Saved" : "New file";
  }

  /** Takes on what is on disk, unless that would lose unsaved edits. */
  async refresh() {
    const { version } = this.state;
    const disk = await request("file");
    if (version !== this.state.version) return; // A save has overtaken this request.
    this.conflict = null;
    if (disk.version === version) return;
    const wasDeleted = disk.text === null && this.state.exists;
    if (wasDeleted || (this.isEdited && disk.text !== this.state.source)) this.conflict = disk;
    else this.adopt(disk);
  }

  adopt({ text, version }) {
    const source = text ?? this.state.source;
    const base = text ?? (this.state.exists ? null : source);
    this.change({ source, base, version, exists: text !== null });
    this.conflict = null;
  }

  async save() {
    try {
      const { text, version } = await request("save", {
        text: this.state.source,
        version: this.state.version,
      });
      this.change({ base: text, version, exists: true });
    } catch (error) {
      if (error.status !== 409) throw error;
      await this.refresh();
    }
  }
}

export function documentsOf({ file, starters, suffixes }) {
  const scratches = Object.entries(starters).map(([language, starter]) => {
    const name = `format${suffixes[language]}`;
    return new Document({
      id: language,
      key: `scratch:${language}`,
      language,
      title: starter.title,
      name,
      starter,
    });
  });
  return file ? [new FileDocument(file, starters[file.language]), ...scratches] : scratches;
}
