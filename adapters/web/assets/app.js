// @ts-check
// The channel: threads in order of arrival, each with its replies shown beneath it.

import { listen } from "./api.js";
import { bot, Composer } from "./composer.js";
import { $, el } from "./dom.js";
import { Message } from "./render.js";

/** The most messages that the page holds, unless they wait for an answer. */
const capacity = 1000;

const scroller = $("#scroller");
const feed = $("#feed");
/** @type {Map<string, Message>} */
const messages = new Map();
/** New messages of the bot that have not been on screen. @type {Set<Element>} */
const unseen = new Set();
/** Unset while the backlog arrives. */
let live = false;
/** Whether the view stays at the end as the channel grows. */
let following = true;

const sight = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (isIntersecting) {
      unseen.delete(target);
      sight.unobserve(target);
    } else if (target.isConnected) unseen.add(target);
  }
  summarise();
});

/** @param {import("./render.js").Entry} entry */
function show(entry) {
  const known = messages.get(entry.id);
  if (known) return known.update(entry);
  const message = new Message(entry);
  messages.set(entry.id, message);
  const root = entry.thread ?? entry.id;
  const section = thread(root);
  const replies = $(".replies", section);
  if (entry.thread) replies.append(message.element);
  else section.prepend(message.element);

  const answerable = !entry.own && !entry.private && (entry.thread || entry.tone);
  if (answerable && !$(".composer", section)) section.append(new Composer(root, "Reply in this thread").element);
  if (!live) return;
  if (entry.own) {
    following = section === feed.lastElementChild;
  } else {
    sight.observe(message.element);
    $("#announcer").textContent = entry.summary ?? "";
  }
  forgetOldest();
}

/** @param {string} root */
function thread(root) {
  const id = `thread-${root}`;
  return document.getElementById(id) ?? feed.appendChild(Object.assign(el("section", "thread", el("div", "replies")), { id }));
}

function forgetOldest() {
  for (const [id, { element, waiting }] of messages) {
    if (messages.size <= capacity) return;
    if (waiting) continue;
    const section = element.closest(".thread");
    messages.delete(id);
    unseen.delete(element);
    sight.unobserve(element);
    element.remove();
    if (section && !$(".message", section)) section.remove();
  }
}

/** Updates the signs that point at what needs attention. */
function summarise() {
  const waiting = feed.querySelectorAll(".waiting").length;
  label($("#waiting"), waiting ? `${waiting} waiting for you` : "");
  label($("#unseen"), unseen.size ? `${unseen.size} new ${unseen.size > 1 ? "messages" : "message"}` : "");
  document.title = waiting ? `(${waiting}) Waiting for you · ompbot` : "ompbot";
  $("#welcome").hidden = !live || messages.size > 0;
}

/**
 * @param {HTMLElement} element
 * @param {string} text Hides the element when empty.
 */
function label(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

/** @param {Element | undefined} message */
function visit(message) {
  if (!(message instanceof HTMLElement)) return;
  following = false;
  message.focus({ preventScroll: true });
  message.scrollIntoView({ block: message.offsetHeight < scroller.clientHeight ? "center" : "start" });
}

/** @param {"live" | "offline" | "locked"} state */
function connection(state) {
  live = state === "live";
  document.body.dataset.connection = state;
  label($("#connection"), { live: "Connected", offline: "Reconnecting", locked: "Locked" }[state]);
  $("#locked").hidden = state !== "locked";
  summarise();
}

/**
 * @param {string} event
 * @param {string} json
 */
function receive(event, json) {
  if (event === "hello") {
    Object.assign(bot, JSON.parse(json));
    label($("#notice"), bot.notice);
    label($("#example"), bot.example);
  } else if (event === "message") {
    show(JSON.parse(json));
    if (live) summarise();
  } else if (event === "ready") connection("live");
}

const composer = new Composer("", "Start a new task, or type /omp");
$("#dock").append(composer.element);
composer.input.focus();

$("#example").onclick = () => {
  composer.fill(bot.example);
  composer.send();
};
$("#waiting").onclick = () => visit(feed.querySelector(".waiting") ?? undefined);
$("#unseen").onclick = () => visit([...unseen][0]);

let lastTop = 0;
scroller.onscroll = () => {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  if (scrollHeight - scrollTop - clientHeight < 8) following = true;
  else if (scrollTop < lastTop) following = false;
  lastTop = scrollTop;
};
const growth = new ResizeObserver(() => {
  if (following) scroller.scrollTop = scroller.scrollHeight;
});
growth.observe(feed);
growth.observe(scroller);

listen(receive, connection);
