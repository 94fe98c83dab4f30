// GeoJSON geometries as the map sees them.

/** Each point, line and polygon as its lists of positions, which are the geometry's own. */
export function partsOf({ type, coordinates, geometries }) {
  if (geometries) return geometries.flatMap(partsOf);
  if (type.startsWith("Multi")) return coordinates.flatMap((own) => partsOf({ type: type.slice(5), coordinates: own }));
  return [{ type, lines: { Point: [[coordinates]], LineString: [coordinates] }[type] ?? coordinates }];
}

export const positionsOf = (geometry) => partsOf(geometry).flatMap((part) => part.lines.flat());

/** Each follows the one before, so that a line can cross the antimeridian. */
export function pixelsOf(view, line) {
  let near, last;
  return line.map((position) => {
    const spansWorld = last && Math.abs(position[0] - last[0]) === 360;
    const pixel = view.toPixel(position, spansWorld ? near + Math.sign(position[0] - last[0]) * view.scale : near);
    [near, last] = [pixel[0], position];
    return pixel;
  });
}

/** A fence in pixels: its area, the lines that its radius grows, and its box. */
export function outline(view, { geometry, properties }) {
  const area = new Path2D(), circles = new Path2D(), lines = new Path2D();
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  let reach = 0, hasLines = false;
  for (const part of partsOf(geometry)) {
    for (const line of part.lines.filter((own) => own.length)) {
      reach = (Number(properties.radius) || 0) * view.pixelsPerMetre(line[0][1]);
      const path = new Path2D();
      for (const [x, y] of pixelsOf(view, line)) {
        if (part.type === "Point") path.arc(x, y, Math.max(reach, 2), 0, 2 * Math.PI);
        else path.lineTo(x, y);
        box[0] = Math.min(box[0], x - reach);
        box[1] = Math.min(box[1], y - reach);
        box[2] = Math.max(box[2], x + reach);
        box[3] = Math.max(box[3], y + reach);
      }
      if (part.type === "Polygon") area.addPath(path);
      (part.type === "Point" ? circles : lines).addPath(path);
      hasLines ||= part.type !== "Point";
    }
  }
  const isVisible = box[2] > 0 && box[3] > 0 && box[0] < view.width && box[1] < view.height;
  return { area, circles, lines, box, isVisible, reach: hasLines ? reach : 0 };
}

const probe = Object.assign(document.createElement("canvas").getContext("2d"), { lineJoin: "round", lineCap: "round" });

export function holds({ area, circles, lines, box, reach }, [x, y]) {
  if (x < box[0] - 4 || y < box[1] - 4 || x > box[2] + 4 || y > box[3] + 4) return false;
  probe.lineWidth = Math.max(2 * reach, 8);
  return probe.isPointInPath(area, x, y, "evenodd") || probe.isPointInPath(circles, x, y) || probe.isPointInStroke(lines, x, y);
}

export function paint(context, { area, circles, lines, reach }, colour, strength = 1) {
  context.save();
  Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineJoin: "round", lineCap: "round" });
  context.globalAlpha = 0.12 * strength;
  context.fill(area, "evenodd");
  context.fill(circles);
  context.lineWidth = 2 * reach;
  if (reach) context.stroke(lines);
  Object.assign(context, { globalAlpha: 0.9, lineWidth: 1.5 * strength });
  context.stroke(lines);
  context.stroke(circles);
  context.restore();
}
