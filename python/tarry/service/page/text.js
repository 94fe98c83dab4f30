// Elements and words. Whatever comes from the service is added as a text node, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function show(id, text) {
  byId(id).textContent = text ?? "";
  byId(id).hidden = !text;
}

export const count = (number) => Math.round(number).toLocaleString();

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function span(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 90) return `${minutes} min`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.round(minutes / 1440)} days`;
}

const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const short = new Intl.DateTimeFormat(undefined, clock);
const long = new Intl.DateTimeFormat(undefined, { ...clock, year: "numeric", month: "short", day: "numeric", timeZoneName: "short" });

export const timeOfDay = (iso) => (iso ? short.format(new Date(iso)) : "");
export const moment = (iso) => (iso ? long.format(new Date(iso)) : "–");
