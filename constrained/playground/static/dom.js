// Helpers for building the page. Users' text only ever becomes text nodes, never markup.

export const byId = (id) => document.getElementById(id);

/** `element("button", {onclick}, "Go")`. A key with a hyphen is an attribute, and any other a property. */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-")) node.setAttribute(key, value);
    else node[key] = value;
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** A message of the server, in which names stand between backticks. */
export function prose(message) {
  return message.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

const SYMBOLS = { " ": "·", "\n": "↵", "\t": "→", "\r": "␍" };

/** A text whose spaces and other invisible characters can be seen. */
export function visible(text) {
  const symbol = (char) => SYMBOLS[char] ?? `\\u{${char.codePointAt(0).toString(16).toUpperCase()}}`;
  return text
    .split(/([\p{Z}\p{C}])/u)
    .map((part, index) => (index % 2 ? element("span", { className: "blank" }, symbol(part)) : part));
}

export function tokenChip(token, properties, tag = "button") {
  const isText = token.kind === "text";
  const chip = element(
    tag,
    { title: `token ${token.id}`, ...properties },
    isText ? visible(token.text) : token.text,
  );
  chip.classList.add("chip", token.kind);
  chip.setAttribute("aria-label", isText ? JSON.stringify(token.text) : token.text);
  return chip;
}

/** A line break to follow a token that ends a line, so that tokens are laid out like their text. */
export const breakAfter = (token) => (token.text.includes("\n") ? [element("br")] : []);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** `tone` is good, bad, open or none. */
export function setVerdict(node, tone, ...children) {
  node.dataset.tone = tone;
  node.replaceChildren(...children.flat());
}

/** Fills a menu of rules, after a first entry that stands for none. */
export function setRules(select, none, names, chosen) {
  const values = ["", ...new Set(chosen ? [...names, chosen] : names)];
  if (String([...select.options].map((option) => option.value)) !== String(values)) {
    select.replaceChildren(...values.map((value) => element("option", { value }, value || none)));
  }
  select.value = chosen ?? "";
}

/** The server counts code points, and JavaScript UTF-16 units. This gives the function between them. */
export function unitOffsets(text) {
  if (!/[\u{10000}-\u{10FFFF}]/u.test(text)) return (offset) => Math.min(offset, text.length);
  const offsets = [0];
  for (const char of text) offsets.push(offsets.at(-1) + char.length);
  return (offset) => offsets[offset] ?? text.length;
}

/** Makes a container's items one stop of the Tab key, and lets the arrow keys move among them. */
export class ArrowGroup {
  constructor(container, selector = "button") {
    this.container = container;
    this.selector = selector;
    container.addEventListener("focusin", ({ target }) => target.matches(selector) && this.enterAt(target));
    container.addEventListener("keydown", (event) => this.#move(event));
  }

  get items() {
    return [...this.container.querySelectorAll(this.selector)];
  }

  /** Replaces the children. If the focus was among them, it goes to the entry: by default the first item. */
  fill(children, entry) {
    const hadFocus = this.container.contains(document.activeElement);
    this.container.replaceChildren(...children);
    entry ??= this.items[0];
    this.enterAt(entry);
    if (hadFocus) entry?.focus();
  }

  enterAt(entry) {
    for (const item of this.items) item.tabIndex = item === entry ? 0 : -1;
  }

  #move(event) {
    const items = this.items;
    const at = items.indexOf(event.target);
    if (at < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    const here = event.target.getBoundingClientRect();
    const pickers = {
      ArrowRight: () => items[at + 1],
      ArrowLeft: () => items[at - 1],
      ArrowDown: () =>
        items.slice(at).find(beyond((box) => box.top >= here.bottom - 1 && box.right > here.left)),
      ArrowUp: () =>
        items.slice(0, at).findLast(beyond((box) => box.bottom <= here.top + 1 && box.left < here.right)),
      Home: () => items[0],
      End: () => items.at(-1),
    };
    if (event.key in pickers) {
      event.preventDefault();
      pickers[event.key]()?.focus();
    }
  }
}

const beyond = (test) => (item) => test(item.getBoundingClientRect());
