// A Web Mercator view on a canvas: where things are, the base map, and panning and zooming.

const TILE = 256;
const MOST_ZOOM = 20;
const MOST_TILE_ZOOM = 19;
const MOST_TILES = 400;
const EQUATOR_METRES = 2 * Math.PI * 6371008.8;
const RADIANS = Math.PI / 180;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** The world is a unit square. */
function toWorld([lon, lat]) {
  return [lon / 360 + 0.5, 0.5 - Math.asinh(Math.tan(clamp(lat, -85.05, 85.05) * RADIANS)) / (2 * Math.PI)];
}

export class View {
  centre = [0.5, 0.42];
  zoom = 2;
  tileUrl = "";
  // Whether the user has chosen where to look.
  wasMoved = false;
  // These are set by whoever uses it. `onGrab` may return a function that takes the drag.
  onChange = () => {};
  onGrab = () => null;
  onClick = () => {};
  onHover = () => {};

  #tiles = new Map();
  #pointers = new Map();
  #gesture = null;

  constructor(canvas) {
    this.canvas = canvas;
    this.#measure();
    new ResizeObserver(() => (this.#measure(), this.onChange())).observe(canvas);
    canvas.onpointerdown = (event) => this.#down(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#up(event);
    canvas.onpointerleave = () => this.onHover(null);
    canvas.onkeydown = (event) => this.#key(event);
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(clamp(-event.deltaY / (event.deltaMode ? 8 : 240), -1, 1), this.pixelOf(event));
    }, { passive: false });
  }

  get scale() {
    return TILE * 2 ** this.zoom;
  }

  pixelOf(event) {
    return [event.offsetX, event.offsetY];
  }

  /** In the copy of the world that is nearest to the pixel column `near`. */
  toPixel(position, near = this.width / 2) {
    const [x, y] = toWorld(position), scale = this.scale;
    const column = (x - this.centre[0]) * scale + this.width / 2;
    return [column - Math.round((column - near) / scale) * scale, (y - this.centre[1]) * scale + this.height / 2];
  }

  toPosition([column, row]) {
    const x = this.centre[0] + (column - this.width / 2) / this.scale;
    const y = clamp(this.centre[1] + (row - this.height / 2) / this.scale, 0, 1);
    const degrees = [(x - Math.floor(x) - 0.5) * 360, Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) / RADIANS];
    return degrees.map((value) => Number(value.toFixed(7)));
  }

  pixelsPerMetre(lat) {
    return this.scale / (EQUATOR_METRES * Math.cos(clamp(lat, -85, 85) * RADIANS));
  }

  /** West, south, east and north, with as much again around it. */
  surroundings() {
    const [west, north] = this.toPosition([-this.width / 2, -this.height / 2]);
    const [east, south] = this.toPosition([1.5 * this.width, 1.5 * this.height]);
    return 2 * this.width >= this.scale ? [-180, -90, 180, 90] : [west, south, east, north];
  }

  fit(positions, mostZoom = 16) {
    if (!positions.length) return;
    const points = positions.map(toWorld), first = points[0][0];
    const xs = points.map(([x]) => x - Math.round(x - first)), ys = points.map(([, y]) => y);
    const [[west, east], [north, south]] = [xs, ys].map((values) =>
      [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))]);
    const scale = 0.86 * Math.min(this.width / (east - west), this.height / (south - north));
    this.centre = [(west + east) / 2, (north + south) / 2];
    this.zoom = clamp(Math.log2(scale / TILE), 1, mostZoom);
    this.onChange();
  }

  goTo(position) {
    this.wasMoved = true;
    this.fit([position], Math.max(this.zoom, 15));
  }

  panBy(dx, dy) {
    const [x, y] = this.centre;
    this.centre = [x - dx / this.scale, clamp(y - dy / this.scale, 0, 1)];
    this.wasMoved = true;
    this.onChange();
  }

  zoomBy(steps, [column, row] = [this.width / 2, this.height / 2]) {
    const before = this.scale;
    this.zoom = clamp(this.zoom + steps, 1, MOST_ZOOM);
    const shrink = 1 - this.scale / before;
    this.panBy((column - this.width / 2) * shrink, (row - this.height / 2) * shrink);
  }

  /** Returns whether there was any tile to draw. */
  drawTiles(context) {
    if (!this.tileUrl) return false;
    const level = clamp(Math.round(this.zoom), 0, MOST_TILE_ZOOM), across = 2 ** level, size = this.scale / across;
    const left = this.centre[0] * this.scale - this.width / 2, top = this.centre[1] * this.scale - this.height / 2;
    let isDrawn = false;
    for (let y = Math.max(0, Math.floor(top / size)); y < across && y * size < top + this.height; y++) {
      for (let x = Math.floor(left / size); x * size < left + this.width; x++) {
        const place = [Math.floor(x * size - left), Math.floor(y * size - top), Math.ceil(size), Math.ceil(size)];
        isDrawn = this.#drawTile(context, level, ((x % across) + across) % across, y, place) || isDrawn;
      }
    }
    return isDrawn;
  }

  /** Until a tile comes, part of a coarser one stands in. */
  #drawTile(context, level, x, y, place) {
    for (let up = 0; up <= Math.min(level, 4); up++) {
      const url = this.tileUrl.replace("{z}", level - up).replace("{x}", x >> up).replace("{y}", y >> up);
      if (!up && !this.#tiles.has(url)) {
        if (this.#tiles.size >= MOST_TILES) this.#tiles.delete(this.#tiles.keys().next().value);
        this.#tiles.set(url, Object.assign(new Image(), { onload: () => this.onChange(), src: url }));
      }
      const image = this.#tiles.get(url);
      if (image?.complete && image.naturalWidth) {
        const parts = 2 ** up, side = image.naturalWidth / parts;
        context.drawImage(image, (x % parts) * side, (y % parts) * side, side, side, ...place);
        return true;
      }
    }
    return false;
  }

  #measure() {
    [this.width, this.height] = [this.canvas.clientWidth || 1, this.canvas.clientHeight || 1];
  }

  #down(event) {
    if (event.button) return;
    const pixel = this.pixelOf(event), isFirst = !this.#pointers.size;
    this.canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, pixel);
    this.#gesture = { start: pixel, hasMoved: !isFirst, drag: isFirst && this.onGrab(pixel) };
  }

  #move(event) {
    const pixel = this.pixelOf(event), last = this.#pointers.get(event.pointerId), gesture = this.#gesture;
    if (!last) return this.onHover(pixel);
    gesture.hasMoved ||= distance(pixel, gesture.start) > 4;
    if (!gesture.hasMoved) return;
    this.#pointers.set(event.pointerId, pixel);
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) this.zoomBy(Math.log2((distance(pixel, other) || 1) / (distance(last, other) || 1)), other);
    else if (gesture.drag) gesture.drag(pixel);
    else this.panBy(pixel[0] - last[0], pixel[1] - last[1]);
  }

  #up(event) {
    const wasDown = this.#pointers.delete(event.pointerId);
    if (wasDown && event.type === "pointerup" && !this.#gesture.hasMoved) this.onClick(this.pixelOf(event));
  }

  #key({ key }) {
    const step = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[key];
    const zoom = { "+": 1, "=": 1, "-": -1 }[key];
    if (step) this.panBy(...step);
    if (zoom) this.zoomBy(zoom);
  }
}

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
