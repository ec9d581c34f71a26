// The views drawn along time: an entity's facts, and activity.

import { counted, el } from "./dom.js";
import { more, period } from "./lists.js";
import { call, collect, dateOf, dayOf, linkTo } from "./state.js";

const percent = (share) => `${(100 * Math.min(Math.max(share, 0), 1)).toFixed(2)}%`;

const axis = (first, last) =>
  el("div", { class: "axis", "aria-hidden": true },
    [0, 0.25, 0.5, 0.75, 1].map((share) =>
      el("span", {}, dateOf(Math.round(first + share * (last - first))))));

export async function facts({ entity, wing, as_of, today, limit = 100 }) {
  const [reply, holding] = await Promise.all([
    collect("timeline", "facts", { entity, wing }, +limit),
    collect("facts", "facts", { entity, wing, as_of }, +limit),
  ]);
  if (!reply.facts.length) return [["No facts", ...reply.notices].join(" · "), []];

  const identity = (fact) => JSON.stringify([fact.subject, fact.predicate, fact.object, fact.valid_from]);
  const holds = new Set(holding.facts.map(identity));
  const asked = dayOf(as_of ?? today);
  const bounds = reply.facts.flatMap((fact) => [fact.valid_from, fact.valid_to]).filter(Boolean);
  const days = [asked, dayOf(today), ...bounds.map(dayOf)];
  const margin = Math.max((Math.max(...days) - Math.min(...days)) / 30, 1);
  const [first, last] = [Math.min(...days) - margin, Math.max(...days) + margin];
  const place = (day) => (day - first) / (last - first);

  const row = (fact) => {
    const from = fact.valid_from ? place(dayOf(fact.valid_from)) : 0;
    const to = fact.valid_to ? place(dayOf(fact.valid_to)) : 1;
    const isTrue = holds.has(identity(fact));
    const link = (name) => el("a", { href: linkTo({ entity: name }) }, name);
    return el("li", { class: isTrue ? "holds" : null },
      el("span", {}, link(fact.subject), ` ${fact.predicate} `, link(fact.object),
        el("small", {}, period(fact), isTrue && " · holds", fact.conflicts_with?.length > 0 && " · in conflict")),
      el("span", { class: "lane" },
        el("span", { class: "bar", style: { left: percent(from), width: percent(to - from) } }),
        el("span", { class: "moment", style: { left: percent(place(asked)) } })));
  };
  const topic = (fact) => `${fact.subject} ${fact.predicate}`;
  const ordered = reply.facts.toSorted((a, b) => topic(a).localeCompare(topic(b)));
  return [
    `${counted(reply.total, "fact")}, of which ${holding.total} hold as of ${as_of ?? "today"}`,
    [
      el("ol", { class: "timeline" }, el("li", {}, el("span"), axis(first, last)), ordered.map(row)),
      more(reply, limit),
    ],
  ];
}

// Sums days into at most `most` equal stretches from `first` to `last`.
export function histogram(days, first, last, most) {
  const width = Math.ceil((last - first + 1) / most);
  const bins = Array.from({ length: Math.ceil((last - first + 1) / width) }, (_, index) => ({
    from: first + index * width,
    to: Math.min(first + (index + 1) * width - 1, last),
    count: 0,
  }));
  for (const [date, count] of Object.entries(days)) {
    const bin = bins[Math.floor((dayOf(date) - first) / width)];
    if (bin) bin.count += count;
  }
  const tallest = Math.max(1, ...bins.map((bin) => bin.count));
  return bins.map((bin) => ({ ...bin, height: percent(bin.count && Math.max(bin.count / tallest, 0.04)) }));
}

export async function activity({ wing, as_of, today }) {
  const { days } = await call("activity", { wing });
  const dates = Object.keys(days);
  if (!dates.length) return ["Nothing has been stored yet", []];
  const [first, last, asked] = [dates[0], today, as_of ?? today].map(dayOf);
  const column = ({ from, to, count, height }) => {
    const label = `${dateOf(from)} to ${dateOf(to)}: ${counted(count, "chunk")}`;
    const link = count > 0 && { href: linkTo({ as_of: dateOf(to) }), title: label, "aria-label": label };
    return el(link ? "a" : "span", { ...link, class: from > asked ? "later" : null },
      el("span", { style: { height } }, count > 0 && el("small", {}, count.toLocaleString("en"))));
  };
  const until = dates.filter((date) => dayOf(date) <= asked);
  const total = until.reduce((sum, date) => sum + days[date], 0);
  return [
    `${counted(total, "chunk")} on ${counted(until.length, "day")} as of ${as_of ?? "today"}`,
    [el("div", { class: "columns" }, histogram(days, first, last, 26).map(column)), axis(first, last)],
  ];
}
