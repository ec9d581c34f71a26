// Wings around a circle, each with its rooms, and tunnels as lines across it.

import { counted, el, svg, table } from "./dom.js";
import { call, linkTo } from "./state.js";

const MOST_WINGS = 12;
const MOST_ROOMS = 60;
const RADIUS = 215;
const HUES = 6;

const placeOf = (wing, room) => JSON.stringify([wing, room]);
const short = (name) => (name.length > 18 ? `${name.slice(0, 17)}…` : name);
const point = (angle, radius = RADIUS) => [radius * Math.sin(angle), -radius * Math.cos(angle)];

function arrange(rooms, tunnels) {
  const ends = tunnels.flatMap((tunnel) => [
    { wing: tunnel.wing, room: tunnel.room, chunks: 0 },
    { wing: tunnel.target_wing, room: tunnel.target_room, chunks: 0 },
  ]);
  const all = new Map([...ends, ...rooms].map((room) => [placeOf(room.wing, room.room), room]));
  const wings = [...Map.groupBy(all.values(), (room) => room.wing)]
    .map(([name, own]) => ({ name, own, chunks: own.reduce((sum, room) => sum + room.chunks, 0) }))
    .sort((a, b) => b.chunks - a.chunks)
    .slice(0, MOST_WINGS);
  for (const wing of wings) wing.own = wing.own.slice(0, Math.floor(MOST_ROOMS / wings.length));
  const step = (2 * Math.PI) / wings.reduce((slots, wing) => slots + wing.own.length + 1, 0);
  let slot = 0;
  for (const wing of wings) {
    for (const room of wing.own) room.angle = ++slot * step;
    slot += 1;
  }
  return { wings, all, step };
}

function line(one, other, kind, title) {
  if (one?.angle === undefined || other?.angle === undefined) return null;
  const path = `M ${point(one.angle)} Q 0 0 ${point(other.angle)}`;
  return svg("path", { class: kind, d: path }, svg("title", {}, title));
}

function drawWing(wing, index, step, largest) {
  const [from, to] = [wing.own[0].angle - step / 3, wing.own.at(-1).angle + step / 3];
  const arc = `M ${point(from)} A ${RADIUS} ${RADIUS} 0 ${+(to - from > Math.PI)} 1 ${point(to)}`;
  const [x, y] = point((from + to) / 2, RADIUS - 58);
  const drawRoom = (room) => {
    const [cx, cy] = point(room.angle);
    const [labelX, labelY] = point(room.angle, RADIUS + 24);
    const title = `${wing.name} / ${room.room}: ${counted(room.chunks, "chunk")}`;
    const href = linkTo({ view: "search", wing: wing.name, room: room.room, query: room.room });
    const isLeft = room.angle > Math.PI;
    const turn = step < 0.3 ? (room.angle * 180) / Math.PI + (isLeft ? 90 : -90) : 0;
    return svg("a", { href, "aria-label": title },
      svg("title", {}, title),
      svg("circle", { cx, cy, r: 4 + 10 * Math.sqrt(room.chunks / largest) }),
      svg("text", {
        transform: `translate(${labelX} ${labelY}) rotate(${turn})`,
        "text-anchor": isLeft ? "end" : "start",
      }, short(room.room)));
  };
  return svg("g", { class: `hue-${index % HUES}` },
    svg("path", { class: "wing", d: arc }),
    svg("text", { class: "name", x, y, "text-anchor": "middle" }, short(wing.name)),
    wing.own.map(drawRoom));
}

export async function map({ wing, as_of }) {
  const { rooms, tunnels, implied } = await call("layout", { wing, as_of });
  const { wings, all, step } = arrange(rooms, tunnels);
  const find = (wingName, room) => all.get(placeOf(wingName, room));
  const largest = Math.max(1, ...rooms.map((room) => room.chunks));
  const shared = implied.flatMap(({ room, wings: names }) =>
    names.slice(1).map((name, index) =>
      line(find(names[index], room), find(name, room), "implied", `Shared room: ${room}`)));
  const explicit = tunnels.map((tunnel) =>
    line(find(tunnel.wing, tunnel.room), find(tunnel.target_wing, tunnel.target_room),
      "tunnel", tunnel.label ?? "Tunnel"));
  const drawn = wings.reduce((sum, each) => sum + each.own.length, 0);
  const rows = [
    ...tunnels.map((t) => [`${t.wing} / ${t.room}`, `${t.target_wing} / ${t.target_room}`, t.label]),
    ...implied.map(({ room, wings: names }) => [room, names.join(", "), "a shared room (dashed)"]),
  ];
  return [
    `${counted(all.size, "room")} and ${counted(rows.length, "tunnel")} as of ${as_of ?? "today"}` +
      (drawn < all.size ? `; the largest ${drawn} are drawn` : ""),
    [
      all.size > 0 && svg("svg", { class: "map", viewBox: "-480 -345 960 690", role: "group", "aria-label": "Wings and rooms" },
        shared, explicit, wings.map((each, index) => drawWing(each, index, step, largest))),
      rows.length > 0 && el("div", {}, table(["From", "To", "Why"], rows)),
    ],
  ];
}
