// Wires the controls to the address, and the address to the view.

import { activity, facts, histogram } from "./charts.js";
import { byId, el } from "./dom.js";
import { DEFAULT_SQL, changes, defaultStart, search, sql } from "./lists.js";
import { map } from "./map.js";
import { call, dateOf, dayOf, linkTo, readState } from "./state.js";

const VIEWS = new Map(Object.entries({ search, facts, changes, map, activity, sql }));
const SLIDER_PAUSE_MS = 120;
const [slider, date, wingChoice] = ["slider", "date", "wing"].map(byId);
let today;
let latest = 0;
let drawnWing = null;

function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", linkTo(changes));
  render();
}

async function drawTrack(wing) {
  const [counts, earliest] = await Promise.all([
    call("activity", { wing }),
    call("timeline", { wing, limit: 20 }),
  ]);
  today = counts.today;
  const starts = earliest.facts.map((fact) => fact.valid_from).filter(Boolean);
  const known = Object.keys(counts.days).length ? Object.keys(counts.days) : starts;
  const last = dayOf(today);
  const first = Math.min(last - 7, ...known.map((day) => dayOf(day) - 1));
  Object.assign(slider, { min: first, max: last });
  byId("first").textContent = dateOf(first);
  const bins = histogram(counts.days, first, last, 120);
  byId("sparkline").replaceChildren(...bins.map(({ height }) => el("span", { style: { height } })));
  drawnWing = wing;
}

function showControls(state) {
  wingChoice.value = state.wing ?? "";
  if (document.activeElement !== date) date.value = state.as_of ?? today;
  slider.value = dayOf(state.as_of ?? today);
  slider.setAttribute("aria-valuetext", state.as_of ?? "today");
  byId("time").classList.toggle("past", Boolean(state.as_of));
  for (const link of document.querySelectorAll("nav a")) {
    link.href = linkTo({ view: link.dataset.view });
    link.ariaCurrent = link.dataset.view === state.view ? "page" : null;
  }
  const defaults = { sql: DEFAULT_SQL, start: defaultStart(state) };
  for (const form of document.querySelectorAll("main form")) {
    form.hidden = form.dataset.for !== state.view;
    for (const field of form.querySelectorAll("[name]")) {
      // Text that was typed but not sent survives a move through time.
      const value = state[field.name] ?? defaults[field.name] ?? "";
      if (field.dataset.shown !== value) field.value = field.dataset.shown = value;
    }
  }
}

async function render() {
  const mine = ++latest;
  const [status, view] = [byId("status"), byId("view")];
  view.ariaBusy = "true";
  let [summary, content, failed] = ["", [], false];
  try {
    const state = readState();
    if (drawnWing !== state.wing) await drawTrack(state.wing);
    if (mine !== latest) return;
    showControls({ ...state, today });
    [summary, content] = await (VIEWS.get(state.view) ?? search)({ ...state, today });
  } catch (error) {
    [summary, failed] = [error.message, true];
  }
  if (mine !== latest) return;
  status.textContent = summary;
  status.classList.toggle("error", failed);
  view.replaceChildren(...content.filter(Boolean));
  view.ariaBusy = "false";
}

function listen() {
  const moveTo = (day) => go({ as_of: day === today ? "" : day }, { replace: true });
  let pause;
  slider.addEventListener("input", () => {
    const day = (date.value = dateOf(+slider.value));
    latest += 1; // an answer on its way must not pull the slider back
    clearTimeout(pause);
    pause = setTimeout(() => moveTo(day), SLIDER_PAUSE_MS);
  });
  date.addEventListener("change", () => date.value && moveTo(date.value));
  byId("today").addEventListener("click", () => moveTo(today));
  wingChoice.addEventListener("change", () => go({ wing: wingChoice.value }));
  for (const form of document.querySelectorAll("main form")) {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      go(Object.fromEntries(new FormData(form)));
    });
  }
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
    if (event.key === "/" && !event.target.matches("input:not([type=range]), textarea, select")) {
      event.preventDefault();
      go({ view: "search" });
      const box = document.querySelector("[name=query]");
      box.form.hidden = false;
      box.select();
    }
  });
  addEventListener("hashchange", render);
}

function offerThemes() {
  const root = document.documentElement;
  root.style.colorScheme = localStorage.getItem("theme") ?? "";
  byId("theme").addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
    localStorage.setItem("theme", root.style.colorScheme);
  });
}

async function offerWings() {
  const { wings: allowed } = await call("whoami");
  const names = allowed.length ? allowed : Object.keys((await call("status", {})).wings).sort();
  const everyWing = allowed.length ? [] : [new Option("All", "")];
  wingChoice.replaceChildren(...everyWing, ...names.map((name) => new Option(name, name)));
  if (allowed.length && !allowed.includes(readState().wing)) {
    history.replaceState(null, "", linkTo({ wing: allowed[0] }));
  }
}

offerThemes();
listen();
await offerWings().finally(render);
