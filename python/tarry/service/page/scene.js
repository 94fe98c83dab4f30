// What the map shows. The base map and the fences are drawn again only when they change.

import { holds, outline, paint } from "./shapes.js";
import { byId } from "./text.js";
import { distance } from "./view.js";

const GLIDE_MS = 1000;
const PULSE_MS = 1400;
const TRAIL = 5;
const TRAIL_PIXELS = 28;
// With more objects than this, they have no trails and do not glide.
const CROWD = 2000;
const MOST_TRACES = 20000;
const SILENT_MS = 30 * 60 * 1000;
const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;

export class Scene {
  fences = [];
  objects = new Map();
  hangouts = [];
  top = [];
  town = null;
  // The id of the track to point out, and of the fence that the editor draws instead.
  chosen = null;
  edited = null;
  drawOver = () => {};

  #outlines = [];
  #pulses = [];
  // Where tracks have been since the page opened. With no base map, these show the streets.
  #traces = [];
  #ground = document.createElement("canvas");
  #isGroundStale = true;
  #isQueued = false;
  #movedAt = 0;
  #clock = 0;

  constructor(view) {
    this.view = view;
    view.onChange = () => this.redraw(true);
    matchMedia("(prefers-color-scheme: dark)").onchange = view.onChange;
  }

  setObjects(features, idField, clock) {
    const before = this.objects, now = performance.now();
    this.objects = new Map(features.map(({ geometry, properties }) => {
      const id = properties[idField], old = before.get(id), to = geometry.coordinates;
      const isNew = !old || old.time !== properties.timestamp;
      if (old && isNew && features.length <= CROWD && distance(old.to, to)) this.#traces.push(old.to);
      const trail = old && features.length <= CROWD ? [...old.trail, old.to].slice(-TRAIL) : [];
      const object = { id, to, trail, from: old ? this.#place(old, now) : to, time: properties.timestamp, isInside: properties.FENCE_WITHIN };
      return [id, isNew ? object : { ...object, trail: old.trail }];
    }));
    this.#clock = Date.parse(clock);
    const hasMoved = [...this.objects.values()].some(({ from, to }) => distance(from, to));
    if (hasMoved && !isCalm && features.length <= CROWD) this.#movedAt = now;
    this.#traces = this.#traces.slice(-MOST_TRACES);
    this.redraw(hasMoved && features.length <= CROWD);
  }

  pulse(position, tone) {
    this.#pulses = [...this.#pulses.slice(-12), { position, tone, began: performance.now() }];
    if (isCalm) this.#pulses = [];
    this.redraw();
  }

  objectAt(pixel) {
    let nearest = null, least = 11;
    for (const object of this.objects.values()) {
      const apart = object.pixel ? distance(object.pixel, pixel) : Infinity;
      if (apart < least) [nearest, least] = [object, apart];
    }
    return nearest;
  }

  /** The smallest, so that a fence within another can be reached. */
  fenceAt(pixel) {
    const size = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
    return this.#outlines.filter((own) => holds(own, pixel)).sort((a, b) => size(a) - size(b))[0]?.fence;
  }

  redraw(groundToo = false) {
    this.#isGroundStale ||= groundToo;
    if (!this.#isQueued) requestAnimationFrame(() => this.#draw());
    this.#isQueued = true;
  }

  #place({ from, to }, now) {
    const share = Math.min((now - this.#movedAt) / GLIDE_MS, 1);
    if (share === 1 || Math.abs(to[0] - from[0]) > 180) return to;
    return [from[0] + (to[0] - from[0]) * share, from[1] + (to[1] - from[1]) * share];
  }

  #cleared(canvas) {
    const [width, height] = [this.view.width, this.view.height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    return Object.assign(context, { lineCap: "round", lineJoin: "round", textAlign: "center", textBaseline: "middle", font: this.font });
  }

  #draw() {
    const { view } = this, now = performance.now();
    this.#isQueued = false;
    if (this.#isGroundStale) this.#drawGround();
    const context = this.#cleared(view.canvas);
    context.drawImage(this.#ground, 0, 0, view.width, view.height);
    for (const { properties: own } of this.hangouts) {
      this.ring(context, view.toPixel([own.HANGOUT_LAST_X, own.HANGOUT_LAST_Y]), 10, this.colour.hangout, 2);
    }
    this.#drawObjects(context, now);
    this.#drawNames(context);
    this.#drawTop(context);
    this.#pulses = this.#pulses.filter(({ began }) => now - began < PULSE_MS);
    for (const { position, tone, began } of this.#pulses) {
      context.globalAlpha = 1 - (now - began) / PULSE_MS;
      this.ring(context, view.toPixel(position), 30 - 24 * context.globalAlpha, this.colour[tone], 2);
    }
    context.globalAlpha = 1;
    this.drawOver(context);
    if (this.#pulses.length || now - this.#movedAt < GLIDE_MS) this.redraw();
  }

  #drawGround() {
    const { view } = this, style = getComputedStyle(view.canvas);
    const names = "panel ink faint line land street block veil tiles fence inside outside hangout good bad".split(" ");
    const colour = (this.colour = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)])));
    this.font = `600 12px ${style.fontFamily}`;
    this.#isGroundStale = false;
    const context = this.#cleared(this.#ground);
    if (this.town) this.#drawTown(context);
    else if (view.drawTiles(context)) this.#fade(context);
    else this.#drawGraticule(context);
    this.#drawTraces(context);
    this.#showScale();

    const fences = this.fences.filter((fence) => fence.id !== this.edited);
    this.#outlines = fences.map((fence) => ({ fence, ...outline(view, fence) })).filter((own) => own.isVisible);
    for (const own of this.#outlines) paint(context, own, colour.fence);
  }

  #drawNames(context) {
    for (const { fence, box } of this.#outlines) {
      const name = fence.id.length > 32 ? `${fence.id.slice(0, 31)}…` : fence.id;
      const room = box[2] - box[0], middle = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
      if (room > 40 && context.measureText(name).width < room) this.label(context, name, middle, this.colour.fence);
    }
  }

  /** The base map must not compete with what is on it. */
  #fade(context) {
    const { width, height } = this.view;
    context.save();
    context.filter = this.colour.tiles;
    context.drawImage(this.#ground, 0, 0, width, height);
    context.restore();
    context.fillStyle = this.colour.veil;
    context.fillRect(0, 0, width, height);
  }

  #drawGraticule(context) {
    const { view } = this, step = Math.min(30, 10 ** Math.ceil(Math.log10((360 * 50) / view.scale)));
    const [west, north] = view.toPosition([0, 0]), [, south] = view.toPosition([0, view.height]);
    context.beginPath();
    for (let lon = Math.ceil(west / step) * step; lon < west + (360 * view.width) / view.scale; lon += step) {
      context.rect(((lon - west) / 360) * view.scale, -1, 0, view.height + 2);
    }
    for (let lat = Math.ceil(south / step) * step; lat < north; lat += step) {
      context.rect(-1, view.toPixel([west, lat])[1], view.width + 2, 0);
    }
    context.strokeStyle = this.colour.street;
    context.stroke();
  }

  #drawTraces(context) {
    Object.assign(context, { fillStyle: this.colour.faint, globalAlpha: this.town ? 0.15 : 0.35 });
    for (const position of this.#traces) {
      const [x, y] = this.view.toPixel(position);
      context.fillRect(x - 1, y - 1, 2, 2);
    }
    context.globalAlpha = 1;
  }

  #showScale() {
    const { view } = this, perMetre = view.pixelsPerMetre(view.toPosition([0, view.height / 2])[1]);
    const most = 110 / perMetre, power = 10 ** Math.floor(Math.log10(most));
    const metres = [5, 2, 1].map((own) => own * power).find((own) => own <= most);
    byId("scale").textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
    byId("scale").style.width = `${metres * perMetre}px`;
  }

  #drawTown(context) {
    const { bounds, blocks } = this.town;
    const [left, bottom] = this.view.toPixel(bounds.slice(0, 2)), [right, top] = this.view.toPixel(bounds.slice(2), left);
    const side = (right - left) / blocks;
    Object.assign(context, { fillStyle: this.colour.block, strokeStyle: this.colour.street });
    context.fillRect(left, top, right - left, bottom - top);
    for (let street = 0; street <= blocks; street++) {
      context.lineWidth = side * (street % 5 ? 0.09 : 0.2);
      context.strokeRect(left + street * side, top, 0, bottom - top);
      context.strokeRect(left, bottom - (street * (bottom - top)) / blocks, right - left, 0);
    }
  }

  #drawObjects(context, now) {
    const { view, colour } = this, radius = this.objects.size > CROWD ? 2.5 : 5;
    for (const object of this.objects.values()) {
      const tone = object.isInside ? colour.inside : colour.outside;
      const [x, y] = (object.pixel = view.toPixel(this.#place(object, now)));
      const isSilent = this.#clock - Date.parse(object.time) > SILENT_MS;
      if (object.trail.length && !isSilent) {
        context.beginPath();
        context.moveTo(x, y);
        // Sparse fixes would otherwise cover the map with long straight lines.
        let [from, room] = [object.pixel, TRAIL_PIXELS];
        for (const position of object.trail.toReversed()) {
          const to = view.toPixel(position, x), length = distance(from, to), share = Math.min(room / length, 1);
          context.lineTo(from[0] + (to[0] - from[0]) * share, from[1] + (to[1] - from[1]) * share);
          if ((room -= length) <= 0) break;
          from = to;
        }
        Object.assign(context, { strokeStyle: tone, lineWidth: 2, globalAlpha: 0.2 });
        context.stroke();
      }
      context.globalAlpha = isSilent ? 0.35 : 1;
      this.ring(context, object.pixel, radius, colour.panel, radius / 3.5, tone);
    }
    context.globalAlpha = 1;
    const chosen = this.objects.get(this.chosen);
    if (chosen) {
      this.ring(context, chosen.pixel, 9, colour.ink, 2);
      this.label(context, chosen.id, [chosen.pixel[0], chosen.pixel[1] + 21], colour.ink);
    }
  }

  #drawTop(context) {
    for (const { geometry, properties } of this.top) {
      const [x, y] = this.view.toPixel(geometry.coordinates);
      this.ring(context, [x + 13, y - 13], 9, this.colour.panel, 1.5, this.colour.hangout);
      context.fillStyle = this.colour.panel;
      context.fillText(properties.RANK, x + 13, y - 12.5);
    }
  }

  ring(context, [x, y], radius, strokeStyle, lineWidth, fillStyle) {
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle, lineWidth, fillStyle });
    if (fillStyle) context.fill();
    context.stroke();
  }

  label(context, text, [x, y], fillStyle) {
    Object.assign(context, { fillStyle, strokeStyle: this.colour.panel, lineWidth: 4 });
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}
