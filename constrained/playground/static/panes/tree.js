// A parse tree whose branches fold. Only the rows that are open exist as elements, so it may be large.

import { ArrowGroup, element, visible } from "../dom.js";

const ROWS_AT_FIRST = 400;
const ROWS_AT_A_TIME = 200;
const EXCERPT = 80;

export class Tree {
  /** `onPoint` gets the span of the row under the pointer or with the focus, or an empty span. */
  constructor(container, onPoint) {
    this.container = container;
    this.onPoint = onPoint;
    this.group = new ArrowGroup(container, ".branch, button");
    container.onpointerleave = () => onPoint(0, 0);
    container.addEventListener("focusout", () => onPoint(0, 0));
  }

  /** `rows` are in pre-order, each with its depth. */
  show(rows, text, note) {
    const path = [{ children: [] }];
    for (const row of rows) {
      path[row.depth + 1] = { ...row, children: [] };
      path[row.depth].children.push(path[row.depth + 1]);
    }
    this.text = text;
    this.rowsLeft = ROWS_AT_FIRST;
    const footer = note ? [element("p", { className: "muted" }, note)] : [];
    this.group.fill([...this.#list(path[0].children), ...footer]);
  }

  #list(nodes) {
    this.rowsLeft -= Math.min(nodes.length, ROWS_AT_A_TIME);
    const items = nodes.slice(0, ROWS_AT_A_TIME).map((node) => this.#item(node));
    const rest = nodes.slice(ROWS_AT_A_TIME);
    const onclick = ({ target }) => {
      const more = this.#list(rest);
      target.replaceWith(...more);
      (more[0].querySelector(".branch") ?? more[0]).focus();
    };
    return rest.length ? [...items, element("button", { onclick }, `Show more of ${rest.length}`)] : items;
  }

  #item({ label, start, end, children }) {
    const point = () => this.onPoint(start, end);
    const excerpt = element(
      "span",
      { className: "excerpt" },
      visible(this.text.slice(start, Math.min(end, start + EXCERPT))),
    );
    const properties = { className: "branch", tabIndex: -1, onpointerenter: point, onfocus: point };
    const row = element(
      children.length ? "summary" : "div",
      properties,
      label && element("b", {}, label),
      excerpt,
    );
    if (!children.length) return row;
    const details = element("details", { open: this.rowsLeft > 0 }, row);
    const fill = () => {
      if (!details.open) row.nextSibling?.remove();
      else if (!row.nextSibling) details.append(element("div", {}, this.#list(children)));
    };
    details.ontoggle = fill;
    fill();
    return details;
  }
}
