// A hit inside its conversation.

import { byId, el } from "./dom.js";
import { call, readState } from "./state.js";

export const byline = (chunk) =>
  el("span", { class: "byline" },
    el("time", { datetime: chunk.at }, chunk.date),
    el("b", {}, chunk.speaker ?? chunk.kind),
    el("span", {}, `${chunk.wing} / ${chunk.room}`),
    chunk.source && el("span", { class: "source", title: chunk.source },
      chunk.kind === "file" ? `${chunk.source}:${chunk.line}` : chunk.source.split(/[\\/]/).pop()));

const message = (chunk, isChosen) =>
  el("article", { class: isChosen ? "chosen" : null }, byline(chunk), el("pre", {}, chunk.text));

const further = (label, chunk, count) =>
  count >= 30 && el("button", { type: "button", onclick: () => openReader(chunk.id) }, label);

export async function openReader(id, asOf = readState().as_of) {
  const [title, messages] = [byId("reader-title"), byId("messages")];
  try {
    const shown = await call("conversation", { id, as_of: asOf });
    title.textContent = shown.conversation ? "Conversation" : (shown.source ?? "Note");
    messages.replaceChildren(el("div", {},
      further("Earlier", shown.before[0], shown.before.length),
      shown.before.map((chunk) => message(chunk)),
      message(shown, true),
      shown.after.map((chunk) => message(chunk)),
      further("Later", shown.after.at(-1), shown.after.length)));
  } catch (error) {
    title.textContent = "Cannot open this";
    messages.replaceChildren(el("p", {}, error.message));
  }
  byId("reader").showModal();
  messages.querySelector(".chosen")?.scrollIntoView({ block: "center" });
}
