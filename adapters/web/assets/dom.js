// @ts-check

/**
 * Makes an element. Strings become text nodes: nothing on this page is parsed as HTML.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {...(Node | string)} children
 */
export function el(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) element.append(child);
  return element;
}

/**
 * Finds an element that the page is known to have.
 * @param {string} selector
 * @param {ParentNode} [root]
 */
export function $(selector, root = document) {
  return /** @type {HTMLElement} */ (root.querySelector(selector));
}

/**
 * Does something for the person, and shows why if it fails.
 * @param {() => Promise<unknown>} action
 */
export async function attempt(action) {
  const problem = $("#problem");
  problem.hidden = true;
  try {
    await action();
  } catch (error) {
    problem.textContent = error instanceof Error ? error.message : String(error);
    problem.hidden = false;
  }
}

/**
 * Asks for a line of text.
 * @param {string} prompt
 * @param {string} action The label of the button that sends it.
 * @returns {Promise<string | null>} null when the person thinks better of it.
 */
export function question(prompt, action) {
  const dialog = /** @type {HTMLDialogElement} */ ($("dialog"));
  const input = /** @type {HTMLInputElement} */ ($("input", dialog));
  $("#question").textContent = prompt;
  $("[value=send]", dialog).textContent = action.replace(/…$/, "");
  input.value = dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue ? input.value : null)));
}

/** @param {number} bytes */
export function formatSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1 << 20 ? `${Math.round(bytes / 1024)} KiB` : `${+(bytes / (1 << 20)).toFixed(1)} MiB`;
}
