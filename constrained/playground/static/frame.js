// The parts of the page that know nothing of formats: the theme, the splitter, the banner and the tabs.

import { ArrowGroup, byId, element } from "./dom.js";
import { recall, remember } from "./storage.js";

export function setUpTheme() {
  const { style } = document.documentElement;
  const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  style.colorScheme = recall("theme") ?? "";
  byId("theme").onclick = () => {
    const theme = (style.colorScheme || system()) === "dark" ? "light" : "dark";
    // Back at the system's theme, the page follows it again.
    style.colorScheme = theme === system() ? "" : theme;
    remember("theme", style.colorScheme);
  };
}

export function setUpSplitter() {
  const splitter = byId("splitter");
  function moveTo(percent) {
    splitter.ariaValueNow = percent = Math.round(Math.min(Math.max(percent, 20), 80));
    splitter.parentElement.style.setProperty("--split", `${percent}%`);
    remember("split", percent);
  }
  moveTo(recall("split") ?? 48);
  splitter.onpointerdown = (event) => {
    event.preventDefault();
    splitter.setPointerCapture(event.pointerId);
  };
  splitter.onpointermove = ({ pointerId, clientX }) => {
    if (splitter.hasPointerCapture(pointerId)) moveTo((100 * clientX) / innerWidth);
  };
  splitter.onkeydown = ({ key }) =>
    moveTo(+splitter.ariaValueNow + ({ ArrowLeft: -2, ArrowRight: 2 }[key] ?? 0));
}

/** `actions` are functions by the labels of their buttons. With no message, the banner goes. */
export function setBanner(message, actions = {}) {
  const banner = byId("banner");
  banner.hidden = !message;
  if (banner.firstChild?.textContent === message) return;
  const buttons = Object.entries(actions).map(([label, onclick]) => element("button", { onclick }, label));
  banner.replaceChildren(element("p", {}, message), ...buttons);
}

export class Tabs {
  #group = new ArrowGroup(byId("tabs"));

  constructor(onSelect) {
    this.onSelect = onSelect;
    for (const tab of this.#group.items) {
      tab.onfocus = tab.onclick = () => this.select(tab.getAttribute("aria-controls"));
    }
    this.#show(recall("tab") ?? "try");
  }

  select(name) {
    if (name === this.selected) return;
    const wasInside = byId(this.selected).contains(document.activeElement);
    const tab = this.#show(name);
    if (wasInside) tab.focus();
    remember("tab", name);
    this.onSelect();
  }

  #show(name) {
    this.selected = name;
    for (const tab of this.#group.items) {
      const panel = byId(tab.getAttribute("aria-controls"));
      panel.hidden = panel.id !== name;
      tab.ariaSelected = !panel.hidden;
    }
    const tab = byId("tabs").querySelector("[aria-selected=true]");
    this.#group.enterAt(tab);
    return tab;
  }
}
