// The whole view lives in the address, so that links and the back button work.

const DAY = 86_400_000;

export const dayOf = (date) => Math.floor(Date.parse(date) / DAY);
export const dateOf = (day) => new Date(day * DAY).toISOString().slice(0, 10);

export const readState = () => ({
  view: "search",
  ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
});

export function linkTo(changes) {
  const entries = Object.entries({ ...readState(), limit: "", ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value))}`;
}

export async function call(tool, parameters) {
  const request = parameters && { method: "POST", body: JSON.stringify(parameters) };
  const response = await fetch(`api/${tool}`, request);
  if (response.status === 401) location.reload();
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

// Replies are cut to a size that suits assistants, so a longer list takes several.
export async function collect(tool, key, parameters, wanted) {
  const reply = await call(tool, { ...parameters, limit: wanted });
  while (reply.truncated && reply[key].length < wanted) {
    const offset = reply.next_offset;
    const next = await call(tool, { ...parameters, offset, limit: wanted });
    Object.assign(reply, next, { [key]: [...reply[key], ...next[key]] });
  }
  return reply;
}
