// The lists beside the map.

import { byId, count, element, moment, plural, span, timeOfDay } from "./text.js";

const MOST_ROWS = 100;

function row({ tone, badge, title, detail, side, about, onClick }) {
  const button = element("button", "row",
    element("span", `badge ${tone}`, badge),
    element("span", "", element("b", "", title), element("small", "", detail)),
    element("span", "side", side));
  return element("li", "", Object.assign(button, { onclick: onClick, title: about ?? `${title}\n${detail}` }));
}

/** A list whose rows say the same is left alone, so that it keeps the focus and takes clicks. */
function fill(id, rows) {
  const list = byId(id), contents = JSON.stringify(rows);
  if (list.contents === contents || list.matches(":active")) return;
  list.contents = contents;
  list.replaceChildren(...rows.map(row));
}

function describe({ pipeline, properties: own }, idField) {
  const time = own.FENCE_TIME ?? own.STAY_END_TIME ?? own.HANGOUT_END_TIME ?? own.timestamp
    ?? Object.entries(own).findLast(([name]) => name.endsWith("_TIME"))?.[1];
  const pair = [own.QUERY_ID ?? own.TRACK_A, own.OBJECT_ID ?? own.TRACK_B].filter((id) => id != null);
  const title = String(own[idField] ?? (pair.join(" and ") || own.TRACK_IDS?.join(", ") || pipeline));
  if (own.FENCE_EVENT) {
    const lasted = span(own.FENCE_DURATION), name = own.FENCE_ID;
    const detail = { enter: `entered ${name}`, exit: `left ${name} after ${lasted}`, dwell: `in ${name} for ${lasted}`, cross: `crossed ${name}` };
    return { time, title, tone: own.FENCE_EVENT, badge: own.FENCE_EVENT, detail: detail[own.FENCE_EVENT] };
  }
  if ("STAY_DURATION" in own) return { time, title, tone: "stay", badge: "stay", detail: `stayed ${span(own.STAY_DURATION)}` };
  if ("HANGOUT_END_TIME" in own) {
    return { time, title, tone: "hangout", badge: "hangout", detail: `spent ${span(own.HANGOUT_DURATION)} in ${own.HANGOUT_GEOHASH}` };
  }
  const added = Object.entries(own).filter(([name, value]) => /^[A-Z_]+$/.test(name) && !/_TIME$|^CHANGE$/.test(name) && value != null);
  const detail = added.map(([name, value]) => `${name} ${typeof value === "number" ? +value.toFixed(2) : value}`).join(", ");
  return { time, title, tone: "", badge: pipeline, detail };
}

export class EventList {
  // The latest of each pipeline, so that a busy one does not push out the others.
  #latest = new Map();
  #filter = null;
  #rows = new Map();

  constructor(onPick) {
    this.onPick = onPick;
  }

  setPipelines(names) {
    if (String(this.names) === String(names)) return;
    this.names = names;
    const buttons = [null, ...names].map((name) => Object.assign(element("button", "", name ?? "all"), {
      ariaPressed: String(name === null),
      onclick: ({ target }) => {
        for (const button of buttons) button.ariaPressed = String(button === target);
        this.#filter = name;
        this.draw();
      },
    }));
    this.#filter = null;
    byId("filters").replaceChildren(...buttons);
  }

  clear() {
    this.#latest.clear();
    this.#rows.clear();
  }

  add(events) {
    for (const [name, own] of Map.groupBy(events, (event) => event.pipeline)) {
      this.#latest.set(name, [...(this.#latest.get(name) ?? []), ...own].slice(-MOST_ROWS));
    }
    this.timer ??= setTimeout(() => ((this.timer = null), this.draw()), 100);
  }

  /** Rows that stay are the same elements, so the browser keeps the reader's place. */
  draw() {
    const events = this.#filter ? this.#latest.get(this.#filter) ?? [] : [...this.#latest.values()].flat();
    const shown = events.toSorted((a, b) => b.id - a.id).slice(0, MOST_ROWS), list = byId("events"), before = this.#rows;
    this.#rows = new Map(shown.map((event) => [event.id, before.get(event.id) ?? this.#row(event)]));
    const wanted = new Set(this.#rows.values());
    for (const item of [...list.children]) if (!wanted.has(item)) item.remove();
    [...wanted].forEach((item, place) => list.children[place] === item || list.insertBefore(item, list.children[place] ?? null));
  }

  #row(event) {
    const own = describe(event, this.idField), isWithdrawn = event.properties.CHANGE === -1;
    const detail = isWithdrawn ? `withdrawn: ${own.detail}` : own.detail;
    const about = `${own.title}\n${detail}\n${moment(own.time)}\nEvent ${event.id} of ${event.pipeline}`;
    const item = row({ ...own, detail, about, side: timeOfDay(own.time), onClick: () => this.onPick(event) });
    return Object.assign(item, { className: isWithdrawn ? "withdrawn" : "" });
  }
}

export function showHangouts({ features, top, matched }, idField, onPick) {
  byId("hangout-count").textContent = count(matched);
  fill("hangouts", features.slice(0, MOST_ROWS).map((feature) => {
    const own = feature.properties, detail = `in ${own.HANGOUT_GEOHASH} since ${timeOfDay(own.HANGOUT_START_TIME)}`;
    return { tone: "hangout", badge: "idle", title: own[idField], detail, side: span(own.HANGOUT_DURATION), onClick: () => onPick(feature) };
  }));
  fill("top", top.map((feature) => {
    const own = feature.properties, detail = own.TRACK_IDS.slice(0, 20).join(", ");
    return { tone: "hangout", badge: own.RANK, title: own.HANGOUT_GEOHASH, detail, side: plural(own.N, "track"), onClick: () => onPick(feature) };
  }));
}

export function showFences(fences, onPick) {
  const wanted = byId("fence-search").value.toLowerCase();
  byId("fence-count").textContent = count(fences.length);
  fill("fences", fences.filter(({ id }) => id.toLowerCase().includes(wanted)).slice(0, MOST_ROWS).map(({ id, geometry, properties }) => {
    const { radius, min_dwell: dwell } = properties;
    const badge = /Point/.test(geometry.type) ? "circle" : /Line/.test(geometry.type) ? "corridor" : "area";
    const facts = [radius && `radius ${count(radius)} m`, dwell != null && `alert after ${typeof dwell === "number" ? span(dwell) : dwell}`];
    return { tone: "fence", badge, title: id, detail: facts.filter(Boolean).join(", "), side: "Edit", onClick: () => onPick(id) };
  }));
}

const tabs = document.querySelectorAll("[role=tab]");
for (const tab of tabs) {
  tab.onclick = () => tabs.forEach((own) => {
    own.ariaSelected = String(own === tab);
    byId(own.getAttribute("aria-controls")).hidden = own !== tab;
  });
}
