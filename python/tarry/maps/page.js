// The legend, the time slider and the details of a map. Text only ever goes into textContent.

const ARRAYS = { uint8: Uint8Array, int32: Int32Array, float64: Float64Array };
const MERCATOR_RADIUS = 6378137;
const STEPS = 1000;
const PLAY_SECONDS = 20;

const byId = (id) => document.getElementById(id);

function add(parent, tag, className, text) {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text ?? "";
  return element;
}

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

async function unpack(base64) {
  const stream = new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("gzip"));
  const scene = await new Response(stream).json();
  const revive = (value) => (value?.packed ? new ARRAYS[value.packed](bytesOf(value.bytes).buffer) : value);
  for (const layer of scene.layers) {
    for (const part of [layer, layer.spans ?? [], ...layer.marks, ...layer.details]) {
      for (const key of Object.keys(part)) part[key] = revive(part[key]);
    }
  }
  return scene;
}

const scene = await unpack(byId("document").textContent);
document.body.classList.toggle("planar", scene.isPlanar);
// The first view must fit the room that the slider leaves.
byId("time").hidden = !scene.period;
await Bokeh.embed.embed_item(scene.figure, "map");
const models = Bokeh.documents[0];
const plot = models.get_model_by_name("map");

// What is drawn

function shownRows(layer, from, to) {
  const shown = new Uint8Array(layer.count);
  const taken = new Set();
  for (let row = layer.count - 1; row >= 0; row--) {
    const isOut = layer.spans && (layer.spans[1][row] < from || layer.spans[0][row] > to);
    if (isOut || taken.has(layer.spots?.[row])) continue;
    if (layer.spots) taken.add(layer.spots[row]);
    shown[row] = 1;
  }
  return shown;
}

function fill(layer, marks, shown, from, to) {
  const [data, heads] = [0, 1].map(() => ({ x: [], y: [], color: [], size: [], row: [] }));
  const put = (into, row, x, y, size) => {
    into.x.push(x);
    into.y.push(y);
    into.size.push(size);
    into.row.push(row);
    into.color.push(layer.palette[layer.codes[row]]);
  };
  marks.rows.forEach((row, index) => {
    if (!shown[row]) return;
    if (marks.shape === "point") {
      return put(data, row, marks.x[index], marks.y[index], marks.size[row] ?? marks.size);
    }
    let [start, end] = [marks.offsets[index], marks.offsets[index + 1]];
    if (marks.times) {
      const goesOn = marks.times[end - 1] > to;
      while (start < end && marks.times[start] < from) start++;
      while (start < end && marks.times[end - 1] > to) end--;
      if (start < end && goesOn) put(heads, row, marks.x[end - 1], marks.y[end - 1], 9);
      if (end - start < 2) return;
    }
    const [x, y] = [marks.x.subarray(start, end), marks.y.subarray(start, end)];
    if (marks.shape === "line") put(data, row, x, y, 0);
    else if (!marks.holes[index]) put(data, row, [[x]], [[y]], 0);
    else {
      data.x.at(-1)[0].push(x);
      data.y.at(-1)[0].push(y);
    }
  });
  marks.renderers.forEach((renderer, index) => {
    renderer.data_source.inspected.clear();
    renderer.data_source.data = [data, heads][index];
  });
}

function show(from, to, layers = scene.layers) {
  for (const layer of layers) {
    const shown = shownRows(layer, from, to);
    for (const marks of layer.marks) fill(layer, marks, shown, from, to);
  }
}

scene.layers.forEach((layer, place) => {
  layer.marks.forEach((marks, number) => {
    const names = [`${place}.${number}`, ...(marks.times ? [`${place}.${number}.heads`] : [])];
    marks.renderers = names.map((name) => models.get_model_by_name(name));
  });
  layer.renderers = layer.marks.flatMap((marks) => marks.renderers);
});
const topDown = [...scene.layers].reverse();

// The legend

function addSwatch(parent, layer, colors, marker) {
  const marks = layer.marks[0] ?? { shape: "area" };
  const shape = marks.shape === "point" ? marks.marker : marks.shape;
  const swatch = add(parent, "span", `swatch ${marker ?? shape}`);
  swatch.style.background = `linear-gradient(90deg, ${[colors[0], ...colors]})`;
}

function addToLegend(layer) {
  const item = add(byId("legend"), "div", "layer");
  const label = add(item, "label", "");
  const box = Object.assign(add(label, "input", ""), { type: "checkbox", checked: true });
  box.onchange = () => layer.renderers.forEach((renderer) => (renderer.visible = box.checked));
  addSwatch(label, layer, layer.palette.slice(0, layer.ends ? -1 : 3));
  add(label, "span", "name", layer.name);
  add(label, "span", "count", layer.count.toLocaleString("en"));
  const about = [layer.title && `colour: ${layer.title}`, layer.sizedBy && `size: ${layer.sizedBy}`];
  for (const text of about.filter(Boolean)) add(item, "div", "about", text);
  for (const [text, color, marker] of layer.key) {
    const entry = add(item, "div", "entry");
    addSwatch(entry, layer, [color], marker);
    add(entry, "span", "", text);
  }
  if (layer.ends) {
    add(item, "div", "ramp").style.background = `linear-gradient(90deg, ${layer.palette.slice(0, -1)})`;
    const ends = add(item, "div", "ends about");
    for (const text of layer.ends) add(ends, "span", "", text);
  }
  for (const text of layer.notes) add(item, "div", "note", text);
}

byId("legend").firstChild.textContent = scene.title ?? "Layers";
byId("legend").open = innerWidth > 520;
byId("credit").hidden = !scene.hasCredit || scene.offersTiles;
byId("offer").hidden = !scene.offersTiles;
byId("offer").onclick = () => {
  models.get_model_by_name("tiles").visible = true;
  [byId("offer").hidden, byId("credit").hidden] = [true, false];
};
topDown.forEach(addToLegend);
for (const text of scene.notes) add(byId("legend"), "div", "note", text);

// The view

const [xs, ys] = [plot.x_range, plot.y_range];
const home = [xs.start, xs.end, ys.start, ys.end];
const middle = (range) => (range.start + range.end) / 2;
let metresPerPixel;

function look(x, y, scale) {
  const [width, height] = [(plot.inner_width * scale) / 2, (plot.inner_height * scale) / 2];
  xs.setv({ start: x - width, end: x + width });
  ys.setv({ start: y - height, end: y + height });
}

function goHome() {
  const covered = byId("legend").open ? Math.min(byId("legend").offsetWidth + 12, plot.inner_width / 3) : 0;
  const [west, east, south, north] = home;
  const scale = Math.max((east - west) / (plot.inner_width - covered), (north - south) / plot.inner_height);
  look((west + east + covered * scale) / 2, (south + north) / 2, scale);
}

function measure() {
  metresPerPixel = (xs.end - xs.start) / plot.inner_width;
  const most = (120 * metresPerPixel) / Math.cosh(middle(ys) / MERCATOR_RADIUS);
  const power = 10 ** Math.floor(Math.log10(most));
  const metres = [5, 2, 1].find((step) => step * power <= most) * power;
  byId("scale").style.width = `${(120 * metres) / most}px`;
  byId("scale").textContent = metres < 1000 ? `${+metres.toPrecision(1)} m` : `${metres / 1000} km`;
}

// A notebook lays out a map that is out of sight only later.
let hasView = false;
function onResize() {
  if (!(plot.inner_width > 0 && plot.inner_height > 0)) return;
  if (hasView) look(middle(xs), middle(ys), metresPerPixel);
  else goHome();
  hasView = true;
  measure();
}

for (const side of ["inner_width", "inner_height"]) plot.properties[side].change.connect(onResize);
for (const range of [xs, ys]) range.change.connect(measure);
byId("closer").onclick = () => look(middle(xs), middle(ys), metresPerPixel / 2);
byId("farther").onclick = () => look(middle(xs), middle(ys), metresPerPixel * 2);
byId("home").onclick = goHome;

// Details

let pointer = null;

function describe() {
  const tip = byId("tip");
  const hitsOf = (layer) =>
    layer.renderers
      .filter((renderer) => renderer.visible)
      .flatMap(({ data_source: source }) => [...source.inspected.indices].map((i) => source.data.row[i]));
  const layer = pointer && topDown.find((own) => own.details.length && hitsOf(own).length);
  tip.hidden = !layer;
  if (!layer) return;
  const rows = new Set(hitsOf(layer));
  const row = [...rows].reduce((a, b) => Math.max(a, b));
  tip.replaceChildren();
  add(tip, "strong", "", layer.name);
  const table = add(tip, "table", "");
  for (const [name, texts, codes] of layer.details.filter(([, , codes]) => codes[row] >= 0)) {
    const line = add(table, "tr", "");
    add(line, "th", "", name);
    add(line, "td", "", texts[codes[row]]);
  }
  if (rows.size > 1) add(tip, "div", "about", `and ${(rows.size - 1).toLocaleString("en")} more here`);
  tip.style.left = "0";
  const fits = pointer.clientX + 16 + tip.offsetWidth < innerWidth;
  tip.style.left = `${Math.max(0, fits ? pointer.clientX + 16 : pointer.clientX - 16 - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, Math.min(pointer.clientY + 12, byId("map").offsetHeight - tip.offsetHeight - 4))}px`;
}

function oncePerFrame(work) {
  let request;
  return () => {
    cancelAnimationFrame(request);
    request = requestAnimationFrame(work);
  };
}

const describeSoon = oncePerFrame(describe);
document.addEventListener("inspected", describeSoon);
byId("map").addEventListener("pointermove", (event) => (pointer = event.buttons ? null : event), true);
byId("map").addEventListener("pointerleave", () => ((pointer = null), describeSoon()));

// Time

function timeText(time) {
  if (scene.zone === null) return `${+(time / 1000).toPrecision(6)} s`;
  // Sweden writes dates as ISO 8601 does.
  return new Date(time).toLocaleString("sv-SE", { timeZone: scene.zone || "UTC" });
}

function addActivity(first, last) {
  const counts = new Array(80).fill(0);
  const barOf = (time) => Math.floor(((time - first) / (last - first)) * (counts.length - 1e-6));
  for (const [starts, ends] of scene.layers.map((layer) => layer.spans).filter(Boolean)) {
    starts.forEach((start, row) => {
      const end = Math.min(barOf(ends[row]), counts.length - 1);
      for (let bar = Math.max(barOf(start), 0); bar <= end; bar++) counts[bar]++;
    });
  }
  const most = Math.max(...counts);
  for (const count of counts) add(byId("activity"), "div", "").style.height = `${(100 * count) / most}%`;
}

function addSlider(first, last) {
  const [from, to, shade, play] = ["from", "to", "window", "play"].map(byId);
  const timed = scene.layers.filter((layer) => layer.spans || layer.marks.some((marks) => marks.times));
  const timeAt = (input) => first + ((last - first) * input.valueAsNumber) / STEPS;
  const width = () => to.valueAsNumber - from.valueAsNumber;
  const label = () => {
    byId("from-text").textContent = timeText(timeAt(from));
    byId("to-text").textContent = `${timeText(timeAt(to))} ${scene.zone ?? ""}`.trim();
    shade.style.left = `calc(5px + (100% - 10px) * ${from.valueAsNumber / STEPS})`;
    shade.style.width = `calc((100% - 10px) * ${width() / STEPS})`;
    // Handles that meet at the end must still come apart.
    from.style.zIndex = from.valueAsNumber > STEPS / 2 ? 1 : 0;
  };
  const update = oncePerFrame(() => {
    label();
    show(from.valueAsNumber > 0 ? timeAt(from) : -Infinity, to.valueAsNumber < STEPS ? timeAt(to) : Infinity, timed);
  });
  const slide = (start, length = width()) => {
    from.value = Math.max(0, Math.min(start, STEPS - length));
    to.value = start >= STEPS - length ? STEPS : from.valueAsNumber + length;
    update();
  };
  from.oninput = () => ((from.value = Math.min(from.valueAsNumber, to.valueAsNumber)), update());
  to.oninput = () => ((to.value = Math.max(from.valueAsNumber, to.valueAsNumber)), update());
  shade.onpointerdown = (down) => {
    const start = from.valueAsNumber;
    shade.setPointerCapture(down.pointerId);
    shade.onpointermove = (move) => slide(start + ((move.clientX - down.clientX) / from.offsetWidth) * STEPS);
    shade.onlostpointercapture = () => (shade.onpointermove = null);
  };

  let timer = null;
  const pause = () => {
    timer = clearInterval(timer);
    play.ariaLabel = "Play";
  };
  play.onclick = () => {
    if (timer) return pause();
    if (to.valueAsNumber >= STEPS) slide(0, width() > STEPS / 2 ? STEPS / 10 : width());
    let before = performance.now();
    play.ariaLabel = "Pause";
    timer = setInterval(() => {
      const now = performance.now();
      slide(from.valueAsNumber + ((now - before) / 1000 / PLAY_SECONDS) * STEPS);
      before = now;
      if (to.valueAsNumber >= STEPS) pause();
    }, 80);
  };
  addActivity(first, last);
  label();
}

if (scene.period) addSlider(...scene.period);
onResize();
show(-Infinity, Infinity);
document.body.dataset.ready = "";
