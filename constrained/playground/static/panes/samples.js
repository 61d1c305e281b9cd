// Random sentences of the format, or of one of its rules.

import { ArrowGroup, byId, setRules } from "../dom.js";
import { textCard } from "./examples.js";

export class SamplesPane {
  #list = new ArrowGroup(byId("samples-list"));
  #seed = 0;

  constructor(playground) {
    this.playground = playground;
    byId("samples-rule").onchange = () => playground.updatePane();
    byId("samples-again").onclick = () => {
      this.#seed += 1;
      playground.updatePane();
    };
  }

  async update() {
    const {
      document,
      diagnosis: { rules },
      views,
    } = this.playground;
    const menu = byId("samples-rule");
    const rule = Object.hasOwn(rules, menu.value) ? menu.value : null;
    setRules(menu, "the whole format", Object.keys(rules), rule);
    byId("samples-of").hidden = !Object.keys(rules).length;
    const texts = await views.request("samples", { ...document.draft, rule, seed: this.#seed });
    this.#list.fill(
      texts.map((text) => textCard(text, () => this.playground.tryText(text, rule ?? document.state.start))),
    );
  }
}
