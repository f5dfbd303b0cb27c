// @ts-check
// The box that the person writes in: one for the channel, and one under each thread.

import { call } from "./api.js";
import { $, attempt, el, formatSize } from "./dom.js";

/**
 * @typedef {{Name: string, Help: string, Kind: string, Required: boolean, Choices: string[] | null}} Option
 * @typedef {{Name: string, Help: string, Options: Option[] | null}} Command
 * @typedef {{notice: string, example: string, commands: Command[] | null, fileBytes: number}} Hello
 */

/** What the bot said of itself when the page last connected. @type {Hello} */
export const bot = { notice: "", example: "", commands: [], fileBytes: 0 };

export class Composer {
  /** @type {File[]} */
  #files = [];
  /** It stays the same until the draft changes, so that a second try is not a second message. */
  #key = crypto.randomUUID();
  /** @type {Command[]} */
  #matches = [];
  #selected = -1;

  /**
   * @param {string} thread
   * @param {string} label
   */
  constructor(thread, label) {
    const template = /** @type {HTMLTemplateElement} */ ($("#composer"));
    this.thread = thread;
    this.element = $("form", document.importNode(template.content, true));
    this.input = /** @type {HTMLTextAreaElement} */ ($("textarea", this.element));
    this.input.placeholder = this.input.ariaLabel = label;
    this.input.setAttribute("aria-controls", ($("ul", this.element).id = `hints-${thread}`));
    this.input.oninput = () => this.#changed();
    this.input.onkeydown = (event) => this.#pressed(event);
    this.input.onpaste = (event) => event.clipboardData?.getData("text") || this.#attach(event.clipboardData?.files, event);
    this.element.ondragover = (event) => event.preventDefault();
    this.element.ondrop = (event) => this.#attach(event.dataTransfer?.files, event);
    this.element.onsubmit = (event) => {
      event.preventDefault();
      this.send();
    };
    const picker = /** @type {HTMLInputElement} */ ($("input", this.element));
    $(".attach", this.element).onclick = () => picker.click();
    picker.onchange = (event) => {
      this.#attach(picker.files, event);
      picker.value = "";
    };
  }

  /** @param {string} text */
  fill(text) {
    this.input.value = text;
    this.input.focus();
    this.#changed();
  }

  /** Keeps the draft until the bot has it. */
  async send() {
    const [key, text, files] = [this.#key, this.input.value, this.#files];
    if (this.element.ariaBusy || (!text.trim() && !files.length)) return;
    this.element.ariaBusy = "true";
    await attempt(async () => {
      if (files.reduce((sum, file) => sum + file.size, 0) > bot.fileBytes) {
        throw new Error(`A message can have ${formatSize(bot.fileBytes)} of files in all. Remove some.`);
      }
      await call("messages", { key, thread: this.thread, text, files: await Promise.all(files.map(encode)) });
      if (this.input.value.startsWith(text)) this.input.value = this.input.value.slice(text.length).trimStart();
      this.#files = this.#files.filter((file) => !files.includes(file));
      this.#changed();
    });
    this.element.ariaBusy = null;
  }

  /**
   * @param {FileList | null | undefined} files
   * @param {Event} event
   */
  #attach(files, event) {
    if (!files?.length) return;
    event.preventDefault();
    this.#files = [...this.#files, ...files];
    this.fill(this.input.value);
  }

  #changed() {
    this.#key = crypto.randomUUID();
    this.element.classList.toggle("filled", Boolean(this.input.value.trim() || this.#files.length));
    this.input.style.height = "";
    if (this.input.value) this.input.style.height = `${this.input.scrollHeight}px`;
    $(".attached", this.element).replaceChildren(...this.#files.map((file) => this.#chip(file)));
    this.#hint();
  }

  /** @param {File} file */
  #chip(file) {
    const chip = el("button", "file", el("b", "", file.name), el("span", "", `${formatSize(file.size)} ×`));
    chip.type = "button";
    chip.ariaLabel = `Remove ${file.name}`;
    chip.onclick = () => {
      this.#files = this.#files.filter((other) => other !== file);
      this.fill(this.input.value);
    };
    return chip;
  }

  /** Lists the commands that the text could become, or else the options of the one that it is. */
  #hint() {
    const text = this.input.value.toLowerCase();
    const commands = text.startsWith("/") ? (bot.commands ?? []) : [];
    const chosen = commands.find((command) => text.startsWith(opening(command)));
    this.#matches = chosen ? [] : commands.filter((command) => opening(command).startsWith(text));
    $(".usage", this.element).replaceChildren(...(chosen ? usage(chosen) : []));
    $("ul", this.element).replaceChildren(
      ...this.#matches.map((command, i) => {
        const option = el("li", "", el("code", "", opening(command)), el("span", "", command.Help));
        option.role = "option";
        option.id = `hint-${this.thread}-${i}`;
        option.onmousedown = (event) => event.preventDefault();
        option.onclick = () => this.fill(opening(command));
        return option;
      }),
    );
    $(".hints", this.element).hidden = !chosen && !this.#matches.length;
    this.#select(-1);
  }

  /** @param {number} index */
  #select(index) {
    this.#selected = index;
    const options = [...$("ul", this.element).children];
    options.forEach((option, i) => (option.ariaSelected = String(i === index)));
    options[index]?.scrollIntoView({ block: "nearest" });
    this.input.setAttribute("aria-activedescendant", options[index]?.id ?? "");
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    if (event.isComposing || event.shiftKey) return;
    const count = this.#matches.length;
    if (count && event.key === "ArrowDown") this.#select((this.#selected + 1) % count);
    else if (count && event.key === "ArrowUp") this.#select((Math.max(this.#selected, 0) + count - 1) % count);
    else if (count && (event.key === "Tab" || (event.key === "Enter" && this.#completes()))) {
      this.fill(opening(this.#matches[Math.max(this.#selected, 0)]));
    } else if (event.key === "Enter") this.send();
    else if (event.key === "Escape") {
      this.#matches = [];
      $(".hints", this.element).hidden = true;
    } else return;
    event.preventDefault();
  }

  /** Enter takes a hint that was picked, or when the text is only the start of "/omp". */
  #completes() {
    return this.#selected >= 0 || this.input.value.length < "/omp".length;
  }
}

/** @param {Command} command */
function opening(command) {
  return `/omp ${command.Name} `;
}

/** @param {Command} command */
function usage(command) {
  const options = (command.Options ?? []).map(({ Name, Help, Kind, Required, Choices }) => {
    const name = Kind === "prose" || Required ? `<${Name}>` : `--${Name.replaceAll("_", "-")}`;
    return el("p", "", el("code", "", name), el("span", "", Choices?.length ? `${Help} (${Choices.join(", ")})` : Help));
  });
  return [el("p", "", el("code", "", opening(command)), el("b", "", command.Help)), ...options];
}

/**
 * @param {File} file
 * @returns {Promise<{name: string, mediaType: string, data: string}>}
 */
function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${file.name} could not be read. Remove it and attach it again.`));
    reader.onload = () => resolve({ name: file.name, mediaType: file.type, data: String(reader.result).split(",")[1] ?? "" });
    reader.readAsDataURL(file);
  });
}
