// @ts-check
// Draws one message. The types are those of entry.go.

import { call } from "./api.js";
import { attempt, el, formatSize, question } from "./dom.js";

/**
 * @typedef {{text: string, style?: number, url?: string, mention?: string, thread?: string, time?: number}} Span
 * @typedef {{spans: Span[], depth?: number, number?: number}} Item
 * @typedef {{kind: "heading" | "paragraph" | "note" | "quote" | "code" | "list",
 *   spans?: Span[], syntax?: string, items?: Item[]}} Block
 * @typedef {{label: string, value: string, tone?: string, ask?: string}} Button
 * @typedef {{name: string, size: number}} StoredFile
 * @typedef {{id: string, thread?: string, at: number, own?: boolean, accepted?: boolean, private?: boolean,
 *   summary?: string, tone?: string, blocks?: Block[], buttons?: Button[], files?: StoredFile[]}} Entry
 */

/** The tags for the bits of Span.style, lowest first. */
const styleTags = /** @type {const} */ (["strong", "em", "s", "code"]);
const blockTags = /** @type {const} */ ({ heading: "h2", paragraph: "p", note: "p", quote: "blockquote" });

export class Message {
  #mark = el("span", "mark");
  #blocks = el("div", "blocks");
  #actions = el("div", "actions");
  /** What each drawn part was made from. @type {WeakMap<Element, string>} */
  #sources = new WeakMap();

  /** @param {Entry} entry */
  constructor(entry) {
    const who = entry.own ? "You" : "ompbot";
    const byline = el("div", "byline", el("b", "", who), time(entry.at), this.#mark);
    const body = el("div", "body", this.#blocks, this.#actions);
    this.element = el("article", entry.own ? "message own" : "message", el("span", "avatar"), byline, body);
    this.element.id = entry.id;
    this.element.tabIndex = -1;
    this.element.ariaLabel = who;
    this.element.classList.toggle("private", Boolean(entry.private));
    this.entry = entry;
    this.update(entry);
  }

  /** Whether work is held up until the person presses a button here. */
  get waiting() {
    return this.entry.tone === "attention" && Boolean(this.entry.buttons?.some((button) => button.tone === "good"));
  }

  /**
   * Redraws only what changed, so that a live card keeps focus, selection and a click in progress.
   * @param {Entry} entry
   */
  update(entry) {
    const focused = this.element.contains(document.activeElement);
    this.entry = entry;
    this.element.dataset.tone = entry.tone ?? "";
    this.element.classList.toggle("card", Boolean(entry.tone || entry.buttons || entry.private));
    this.element.classList.toggle("waiting", this.waiting);
    this.#mark.textContent = entry.private ? "Only you can see this" : entry.accepted ? "✓ Received" : "";
    this.#patch(this.#blocks, entry.blocks ?? [], block);
    this.#patch(this.#actions, [...(entry.buttons ?? []), ...(entry.files ?? [])], (part) =>
      "label" in part ? button(entry.id, part) : file(entry, part),
    );
    if (focused && !this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
  }

  /**
   * @template Part
   * @param {HTMLElement} parent
   * @param {Part[]} parts
   * @param {(part: Part) => HTMLElement} draw
   */
  #patch(parent, parts, draw) {
    parts.forEach((part, i) => {
      const old = parent.children[i];
      const source = JSON.stringify(part);
      if (old && this.#sources.get(old) === source) return;
      const drawn = draw(part);
      this.#sources.set(drawn, source);
      if (old) old.replaceWith(drawn);
      else parent.append(drawn);
    });
    while (parent.children.length > parts.length) parent.lastElementChild?.remove();
  }
}

/** @param {Block} from */
function block({ kind, spans = [], syntax = "", items = [] }) {
  if (kind === "code") return code(spans[0].text, syntax);
  if (kind === "list") return el("ul", "list", ...items.map(item));
  return el(blockTags[kind], kind, ...spans.map(span));
}

/** @param {Item} from */
function item({ spans, depth = 0, number = 0 }) {
  // An item that opens with a symbol, such as a check box, needs no bullet as well.
  const symbol = /^\p{So}\uFE0F? /u.exec(spans[0]?.text ?? "")?.[0];
  if (symbol && !number) spans = [{ ...spans[0], text: spans[0].text.slice(symbol.length) }, ...spans.slice(1)];
  const marker = number ? `${number}.` : (symbol?.trim() ?? "•");
  const li = el("li", "", el("span", "marker", marker), el("span", "", ...spans.map(span)));
  li.ariaLevel = String(depth + 1);
  li.style.setProperty("--depth", String(depth));
  return li;
}

/** @param {Span} from */
function span(from) {
  /** @type {HTMLElement | string} */
  let node = from.text;
  if (from.time) node = time(from.time);
  if (from.mention) node = el("span", "mention", "@you");
  for (const [bit, tag] of styleTags.entries()) {
    if ((from.style ?? 0) & (1 << bit)) node = el(tag, "", node);
  }
  if (from.thread) return Object.assign(el("a", "", node), { href: `#${encodeURIComponent(from.thread)}` });
  if (from.url && /^https?:\/\//i.test(from.url)) {
    return Object.assign(el("a", "", node), { href: from.url, title: from.url, target: "_blank", rel: "noreferrer" });
  }
  return node;
}

/**
 * @param {string} text
 * @param {string} syntax
 */
function code(text, syntax) {
  const lines = syntax === "diff" ? text.split(/(?<=\n)/).map((line) => el("span", diffClass(line), line)) : [text];
  const pre = el("pre", "", el("code", "", ...lines));
  pre.dataset.syntax = syntax;
  const copy = el("button", "copy", "Copy");
  copy.onclick = () =>
    attempt(async () => {
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    });
  copy.onblur = () => (copy.textContent = "Copy");
  return el("div", "code", pre, copy);
}

/** @param {string} line */
function diffClass(line) {
  if (line.startsWith("@@")) return "hunk";
  return { "+": "added", "-": "removed" }[line[0]] ?? "";
}

/**
 * @param {string} message
 * @param {Button} from
 */
function button(message, { label, value, tone = "", ask }) {
  const element = el("button", `button ${tone}`, label);
  element.onclick = async (event) => {
    // The second half of a double click could land on a button that has just moved here.
    if (event.detail > 1 || element.ariaBusy) return;
    const text = ask ? await question(ask, label) : "";
    if (text === null) return;
    element.ariaBusy = "true";
    await attempt(() => call("clicks", { message, value, text }));
    element.ariaBusy = null;
  };
  return element;
}

/**
 * @param {Entry} entry
 * @param {StoredFile} from
 */
function file(entry, { name, size }) {
  const label = [el("b", "", name), el("span", "", formatSize(size))];
  if (entry.own) return el("span", "file", ...label);
  const element = el("button", "file", ...label, el("span", "download", "Download"));
  element.title = entry.summary ?? "";
  element.onclick = () =>
    attempt(async () => {
      const href = URL.createObjectURL(await (await call(`files/${encodeURIComponent(entry.id)}`)).blob());
      Object.assign(el("a"), { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  return element;
}

/** @param {number} at */
function time(at) {
  const date = new Date(at);
  const today = date.toDateString() === new Date().toDateString();
  const element = el("time", "", date.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "short" }));
  element.dateTime = date.toISOString();
  element.title = date.toLocaleString();
  return element;
}
