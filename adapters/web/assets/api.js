// @ts-check
// Talks to the bot. The token is kept in localStorage, which no other port can read.

/** Moves a token from the address bar into storage. */
function adoptToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", "/");
}

/**
 * @param {string} path
 * @param {RequestInit} [init]
 */
function request(path, init) {
  return fetch(`/api/${path}`, { ...init, headers: { Authorization: `Bearer ${localStorage.getItem("token")}` } });
}

/**
 * Throws an Error whose message is for the person.
 * @param {string} path
 * @param {object} [body] Makes it a POST.
 */
export async function call(path, body) {
  const response = await request(path, body && { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error("ompbot did not answer. Check that it is running, then try again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * Follows the event stream for good. EventSource cannot send the token in a header.
 * @param {(event: string, json: string) => void} onEvent
 * @param {(why: "offline" | "locked") => void} onLoss
 */
export async function listen(onEvent, onLoss) {
  let wake = () => {};
  addEventListener("storage", () => wake());
  addEventListener("hashchange", () => {
    adoptToken();
    wake();
  });
  adoptToken();
  for (let pause = 250; ; pause = Math.min(2 * pause, 4000)) {
    const response = await request("events").catch(() => null);
    if (response?.ok && response.body) {
      pause = 250;
      await read(response.body, onEvent).catch(console.warn);
    }
    onLoss(response?.status === 401 ? "locked" : "offline");
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(wake, pause);
    });
  }
}

/**
 * @param {NonNullable<Response["body"]>} body
 * @param {(event: string, json: string) => void} onEvent
 */
async function read(body, onEvent) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      const frames = (rest + chunk.value).split("\n\n");
      rest = frames.pop() ?? "";
      for (const frame of frames) {
        const [event, data] = frame.split("\n");
        onEvent(event.slice("event: ".length), data.slice("data: ".length));
      }
    }
  } finally {
    await reader.cancel();
  }
}
