// Railroad diagrams: the sections of the page that `constrained diagram` writes, with its text escaped.

import { byId, element } from "../dom.js";

export class DiagramPane {
  constructor(playground) {
    this.playground = playground;
    byId("diagram").onclick = (event) => {
      const link = event.target.closest("a");
      if (!link) return;
      event.preventDefault();
      const rule = (link.getAttribute("href") ?? link.getAttribute("xlink:href")).slice(1);
      const section = [...byId("diagram").children].find(({ dataset }) => dataset.rule === rule);
      section?.scrollIntoView({ block: "start" });
      section?.focus();
    };
  }

  async update() {
    const { document, views } = this.playground;
    const page = new DOMParser().parseFromString(
      await views.request("diagrams", document.draft),
      "text/html",
    );
    const sections = [...page.querySelectorAll("section")];
    for (const section of sections) {
      section.dataset.rule = section.id;
      section.removeAttribute("id"); // A rule may have the name of one of this page's own ids.
      section.tabIndex = -1;
      const picture = section.querySelector("svg");
      picture?.style.setProperty("--width", `${picture.getAttribute("width")}px`);
    }
    const note = element("p", {}, "The grammar that the schema compiles to, without its whitespace.");
    byId("diagram").replaceChildren(...(document.language === "schema" ? [note] : []), ...sections);
  }
}
