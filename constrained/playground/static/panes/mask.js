// The mask: a path of tokens with a cursor in it, and the tokens that are allowed at the cursor.

import { request } from "../api.js";
import { ArrowGroup, breakAfter, byId, counted, element, setVerdict, tokenChip, visible } from "../dom.js";

const TOKENS_AT_FIRST = 150;
const TOKENS_AROUND = 300; // How much of a long path is shown on each side of the cursor.

export class MaskPane {
  #pathGroup = new ArrowGroup(byId("mask-path"));
  #allowedGroup = new ArrowGroup(byId("mask-allowed"));
  #tokenizer; // A promise of the first attempt to load it.
  #path = []; // Token ids, or a text that is yet to be tokenized.
  #position = 0;
  #limit = TOKENS_AT_FIRST;
  #mask;

  constructor(playground) {
    this.playground = playground;
    byId("mask-back").onclick = () => this.#goTo(this.#position - 1);
    byId("mask-forward").onclick = () => this.#goTo(this.#position + 1);
    byId("mask-clear").onclick = () => this.#goTo(0, []);
    byId("mask-search").oninput = () => playground.updatePane();
    byId("mask-more").onclick = () => {
      this.#limit *= 4;
      playground.updatePane();
    };
    byId("mask").onkeydown = ({ key, target }) => {
      if (key === "Backspace" && target.tagName !== "INPUT") this.#goTo(this.#position - 1);
    };
  }

  open() {
    [this.#path, this.#position] = [[], 0];
  }

  showText(text) {
    [this.#path, this.#position] = [text, 0];
    this.playground.tabs.select("mask");
  }

  #goTo(position, path = this.#path) {
    [this.#path, this.#position, this.#limit] = [path, Math.max(position, 0), TOKENS_AT_FIRST];
    byId("mask-search").value = "";
    this.playground.updatePane();
  }

  /** The rest of the path stays if it begins with these tokens, so that one can go on along it. */
  #take(tokens) {
    const { path, position } = this.#mask;
    const isOnPath = tokens.every(({ id }, index) => path[position + index]?.id === id);
    const ids = (isOnPath ? path : [...path.slice(0, position), ...tokens]).map(({ id }) => id);
    this.#goTo(position + tokens.length, ids);
  }

  async #loadTokenizer(download) {
    const note = byId("mask-tokenizer");
    note.replaceChildren("Loading the tokenizer…");
    const { name, is_loaded, problem } = await request("tokenizer", { download });
    const onclick = () => {
      this.#tokenizer = this.#loadTokenizer(true);
      // Until now the tokens were bytes, and their text can be split anew.
      const bytes = Array.isArray(this.#path) && new Uint8Array(this.#path.filter((id) => id < 256));
      this.#goTo(0, bytes ? new TextDecoder().decode(bytes) : this.#path);
    };
    if (is_loaded) return note.replaceChildren(`Tokens of ${name}`);
    const button = element(
      "button",
      { onclick },
      problem ? "Try again" : `Download the tokenizer of ${name}`,
    );
    note.replaceChildren(`These tokens are single bytes${problem ? `, since ${problem}` : ""}. `, button);
  }

  async update() {
    await (this.#tokenizer ??= this.#loadTokenizer(false)).catch((error) => {
      this.#tokenizer = null;
      throw error;
    });
    const { document, views } = this.playground;
    if (byId("mask").hidden) return;
    const query = {
      path: this.#path,
      position: this.#position,
      search: byId("mask-search").value,
      limit: this.#limit,
    };
    const mask = (this.#mask = await views.request("mask", { ...document.draft, ...query }));
    [this.#path, this.#position] = [mask.path.map(({ id }) => id), mask.position];
    this.#showPath(mask);
    this.#showFigures(mask);
    this.#showTokens(mask);
  }

  #showPath({ path, position, fits }) {
    const first = Math.max(position - TOKENS_AROUND, 0);
    const shown = path.slice(first, position + TOKENS_AROUND);
    const chips = shown.map((token, offset) => {
      const index = first + offset;
      const className = index === fits ? "forbidden" : index < position ? "taken" : "ahead";
      const title = `token ${token.id}: ${index === fits ? "forbidden here" : "see the mask before it"}`;
      return tokenChip(token, { className, title, onclick: () => this.#goTo(index) });
    });
    const rows = chips.map((chip, offset) => [chip, ...breakAfter(shown[offset])]);
    rows.splice(position - first, 0, [element("span", { className: "cursor" })]);
    const skip = (count, to) =>
      count ? element("button", { onclick: () => this.#goTo(to) }, counted(count, "more token")) : [];
    const [before, after] = [skip(first, 0), skip(path.length - first - shown.length, fits)];
    const hint = path.length ? [] : element("span", { className: "muted" }, "No tokens yet");
    this.#pathGroup.fill([before, ...rows, after, hint].flat(), chips[position - first] ?? chips.at(-1));
    byId("mask-path").querySelector(".cursor").scrollIntoView({ block: "nearest" });
    // Not `disabled`, which would drop the focus.
    byId("mask-back").ariaDisabled = position === 0;
    byId("mask-forward").ariaDisabled = position === fits;
    byId("mask-clear").ariaDisabled = path.length === 0;
  }

  #showFigures({ allowed_count, total, can_stop, has_ended, forced, forced_text }) {
    const outOf = element("span", { className: "muted" }, ` of ${total.toLocaleString("en")}`);
    byId("mask-count").replaceChildren(allowed_count.toLocaleString("en"), outOf);
    setVerdict(byId("mask-stop"), can_stop ? "good" : "none", has_ended ? "ended" : can_stop ? "yes" : "no");
    const onclick = () => {
      this.#allowedGroup.items[0]?.focus(); // This button is about to go.
      this.#take(forced);
    };
    const button = element(
      "button",
      { className: "chip forced", title: "Take all of it", onclick },
      visible(forced_text),
    );
    byId("mask-forced").replaceChildren(forced.length ? button : "none");
  }

  #showTokens({ path, position, allowed, forbidden, found_count, has_ended }) {
    const chips = allowed.map((token) => {
      const className = token.id === path[position]?.id ? "next" : "";
      return tokenChip(token, { className, onclick: () => has_ended || this.#take([token]) });
    });
    const hint = element("span", { className: "muted" }, "No allowed token holds that text.");
    this.#allowedGroup.fill(chips.length ? chips : [hint]);
    byId("mask-more").hidden = found_count === allowed.length;
    byId("mask-more").textContent = `Show more of ${found_count.toLocaleString("en")}`;
    byId("mask-others").hidden = !forbidden.length;
    byId("mask-forbidden").replaceChildren(
      ...forbidden.map((token) => tokenChip(token, { className: "forbidden" }, "span")),
    );
  }
}
