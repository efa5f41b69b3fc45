// Curves, points and bands on a 2D canvas context. All coordinates are in device pixels.

const FILL_OPACITY = 0.1;
const LINK_OPACITY = 0.6;
const BAND_OPACITY = 0.4;
const LABEL_FONT_SIZE = 12; // CSS pixels

function addDisc(path, [x, y], radius) {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
}

function createSegmentPath(points, cells) {
  const path = new Path2D();
  for (let start = 0; start < cells.length; start += 2) {
    if (cells[start] !== cells[start - 1]) path.moveTo(...points[cells[start]]);
    path.lineTo(...points[cells[start + 1]]);
  }
  return path;
}

function drawWithOpacity(context, opacity, draw) {
  context.globalAlpha = opacity;
  draw();
  context.globalAlpha = 1;
}

function drawCurve(context, points, { cells, closed, is3d, role, halfWidths }) {
  const path = createSegmentPath(points, cells);
  context.stroke(path);
  if (closed && !is3d && !halfWidths && role === "shape") {
    drawWithOpacity(context, FILL_OPACITY, () => context.fill(path, "evenodd"));
  }
}

function drawLinks(context, points, links) {
  drawWithOpacity(context, LINK_OPACITY, () => context.stroke(createSegmentPath(points, links)));
}

// The marker radius decreases with the number of points in `layer`; `points` are the visible ones.
function drawMarkers(context, points, layer, strokeUnit) {
  const path = new Path2D();
  const isRing = layer.role === "start";
  const radius = strokeUnit * Math.max(0.7, Math.min(2.4, 9 / Math.sqrt(layer.points.length)));
  points.forEach(point => addDisc(path, point, isRing ? 1.5 * radius : radius));
  if (isRing) context.stroke(path);
  else context.fill(path);
}

function drawLabel(context, [x, y], label, strokeUnit, pixelRatio) {
  context.font = `${LABEL_FONT_SIZE * pixelRatio}px system-ui, sans-serif`;
  context.fillText(label, x + 2.5 * strokeUnit, y - 2.5 * strokeUnit);
}

// Fills the discs of `radii` and their hull along each segment. All subpaths have one winding direction, so a single
// nonzero fill covers their union with uniform opacity.
function drawBand(context, points, cells, radii) {
  const path = new Path2D();
  const getCirclePoint = (index, angle) =>
    [points[index][0] + radii[index] * Math.cos(angle), points[index][1] + radii[index] * Math.sin(angle)];
  points.forEach((point, index) => addDisc(path, point, radii[index]));
  for (let start = 0; start < cells.length; start += 2) {
    const a = cells[start], b = cells[start + 1];
    const dx = points[b][0] - points[a][0], dy = points[b][1] - points[a][1];
    const direction = Math.atan2(dy, dx);
    const tangentAngle = Math.acos((radii[a] - radii[b]) / Math.hypot(dx, dy));
    if (Number.isNaN(tangentAngle)) continue; // one disc contains the other
    path.moveTo(...getCirclePoint(a, direction - tangentAngle));
    path.lineTo(...getCirclePoint(b, direction - tangentAngle));
    path.lineTo(...getCirclePoint(b, direction + tangentAngle));
    path.lineTo(...getCirclePoint(a, direction + tangentAngle));
  }
  context.fillStyle = PAGE_DATA.bandColour;
  drawWithOpacity(context, BAND_OPACITY, () => context.fill(path));
}
