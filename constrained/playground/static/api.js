// Requests to the server.

export class Unreachable extends Error {
  constructor() {
    super("The playground's server does not answer. Start it again; your work is kept in this browser.");
  }
}

async function send(route, body, signal) {
  // A lone surrogate is no character, and the server would refuse the whole request.
  const wellFormed = (key, value) => (typeof value === "string" ? value.toWellFormed() : value);
  const post = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body, wellFormed),
  };
  const response = await fetch(`api/${route}`, { ...post, signal }).catch(() => {
    throw new Unreachable();
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

export async function request(route, body, signal) {
  return (await send(route, body, signal)).json();
}

/** The objects of an answer that comes one line at a time. */
export async function* lines(route, body, signal) {
  const reader = (await send(route, body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}

/** Requests of which only the latest counts. An earlier one is aborted, and its promise never settles. */
export class Latest {
  #controller = new AbortController();

  abort() {
    this.#controller.abort();
  }

  request(route, body) {
    this.abort();
    const { signal } = (this.#controller = new AbortController());
    return request(route, body, signal).finally(() => signal.aborted && new Promise(() => {}));
  }
}
