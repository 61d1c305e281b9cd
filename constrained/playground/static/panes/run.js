// A model's run under the format: at each token, what the model wanted, and whether the mask overruled it.

import { lines } from "../api.js";
import { ArrowGroup, breakAfter, byId, counted, element, prose, setVerdict, tokenChip } from "../dom.js";

const isOverruled = ({ wanted }) => wanted?.[0].is_allowed === false;
const percent = (share) => (share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

export class RunPane {
  #output = new ArrowGroup(byId("run-output"));
  #running = null; // An AbortController.
  #steps = [];
  #draft; // That of the run, as JSON.

  constructor(playground) {
    this.playground = playground;
    byId("run-model").textContent = `for ${playground.setup.model}`;
    byId("run-prompt").oninput = ({ target }) => playground.document.change({ prompt: target.value });
    byId("run-prompt").onkeydown = ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) byId("run-form").requestSubmit();
    };
    byId("run-form").onsubmit = (event) => {
      event.preventDefault();
      if (this.#running) this.#running.abort();
      else this.#run();
    };
  }

  open() {
    this.#running?.abort("another document");
    byId("run-prompt").value = this.playground.document.state.prompt;
    this.#clear("The first run loads the model, and downloads it if need be.");
  }

  update() {
    byId("run-outdated").hidden =
      !this.#steps.length || JSON.stringify(this.playground.document.draft) === this.#draft;
  }

  #clear(message) {
    this.#steps = [];
    this.#output.fill([]);
    for (const id of ["run-step", "run-try", "run-legend", "run-outdated"]) byId(id).hidden = true;
    setVerdict(byId("run-verdict"), "none", message);
  }

  async #run() {
    const { signal } = (this.#running = new AbortController());
    const body = {
      ...this.playground.document.draft,
      prompt: byId("run-prompt").value,
      temperature: byId("run-temperature").valueAsNumber,
      max_tokens: byId("run-max").valueAsNumber,
      jump_forward: byId("run-jump").checked,
    };
    this.#draft = JSON.stringify(this.playground.document.draft);
    this.#clear("Waiting for the model…");
    byId("run-start").textContent = "Stop";
    try {
      for await (const item of lines("run", body, signal)) {
        if (item.error) throw new Error(item.error);
        if ("is_complete" in item) this.#end(item);
        else this.#add(item);
      }
    } catch (error) {
      if (!signal.aborted) setVerdict(byId("run-verdict"), "bad", prose(error.message));
      else if (signal.reason !== "another document")
        setVerdict(byId("run-verdict"), "open", "Stopped before the end.");
    }
    this.#running = null;
    byId("run-start").textContent = "Run";
  }

  /** A step is a draw, or a bare token that a jump has fed to the model. */
  #add(step) {
    const token = step.chosen?.token ?? step;
    const number = this.#steps.push(step);
    const show = () => this.#showStep(step, number);
    const chip = (step.chip = tokenChip(token, { tabIndex: -1, onclick: show, onfocus: show }));
    if (!step.chosen) chip.classList.add("forced");
    byId("run-legend").hidden = false;
    if (isOverruled(step)) {
      chip.classList.add("overruled");
      chip.ariaLabel += `, in the place of ${JSON.stringify(step.wanted[0].token.text)}`;
    }
    const wish =
      isOverruled(step) &&
      tokenChip(step.wanted[0].token, { className: "wish", "aria-hidden": true }, "span");
    const box = byId("run-output");
    const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 2;
    box.append(element("span", { className: "step" }, wish, chip), ...breakAfter(token));
    // The first overruled token says most. Until there is one, the first token stands in.
    const isFirstOverruled = this.#steps.find(isOverruled) === step && !box.contains(document.activeElement);
    if (number === 1 || isFirstOverruled) show();
    if (isAtEnd) box.scrollTop = box.scrollHeight;
    setVerdict(byId("run-verdict"), "none", `${counted(number, "token")}…`);
  }

  #end({ text, is_complete }) {
    const overruled = this.#steps.filter(isOverruled);
    const tally = `${counted(this.#steps.length, "token")}, ${overruled.length || "none"} overruled.`;
    if (is_complete) setVerdict(byId("run-verdict"), "good", `Complete after ${tally}`);
    else setVerdict(byId("run-verdict"), "bad", `Cut off, and so not a whole answer, after ${tally}`);
    byId("run-try").hidden = false;
    byId("run-try").onclick = () => this.playground.tryText(text, JSON.parse(this.#draft).start);
  }

  #showStep(step, number) {
    const { chosen, wanted = [], allowed_probability, chip } = step;
    for (const each of this.#steps) each.chip.ariaCurrent = each === step;
    this.#output.enterAt(chip);
    const row = ({ token, probability, is_allowed }) => {
      const fate = token.id === chosen.token.id ? "chosen" : is_allowed ? "allowed" : "forbidden";
      const bar = element("div", { className: "bar" });
      bar.style.width = `${100 * probability}%`;
      const cells = [tokenChip(token, {}, "span"), bar, percent(probability), fate];
      return element(
        "tr",
        { className: fate },
        cells.map((cell) => element("td", {}, cell)),
      );
    };
    const others = chosen && !wanted.some(({ token }) => token.id === chosen.token.id) ? [chosen] : [];
    byId("run-wanted").replaceChildren(...[...wanted, ...others].map(row));
    const section = byId("run-step");
    section.hidden = false;
    section.firstElementChild.textContent = `What the model wanted at token ${number}`;
    section.lastElementChild.textContent = chosen
      ? `It gave ${percent(allowed_probability)} to the tokens that the mask allows.`
      : "It was not asked, since the format forces this text.";
  }
}
