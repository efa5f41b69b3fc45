// Orthographic projection of layers onto a canvas, at equal aspect.

const IDENTITY_ROTATION = [[1, 0, 0], [0, 1, 0], [0, 0, 1]];
const PADDING = 8; // CSS pixels
const LABEL_PADDING = 24;
const DEPTH_TOLERANCE = 0.03; // of the canvas width: markers this far behind a surface remain visible
const SUPERSAMPLING = 2; // the rasteriser has no anti-aliasing of its own

// Returns the points of `layer` or, if it has a band, opposite corners of the square around each disc.
function getExtremePoints({ points, halfWidths }) {
  if (!halfWidths) return points;
  return points.flatMap(([x, y, z], index) =>
    [-1, 1].map(sign => [x + sign * halfWidths[index], y + sign * halfWidths[index], z]));
}

function computeMaximum(items, getValue) {
  return items.reduce((maximum, item) => Math.max(maximum, getValue(item)), -Infinity);
}

// Returns the region that contains `layers`: the `centre` and the `halfExtents` in x and y of their bounding box.
// With `rotatable`, the half-extents are the radius of the bounding sphere, so that rotation does not change the scale.
function computeBounds(layers, rotatable) {
  const points = layers.flatMap(getExtremePoints);
  const maxima = [0, 1, 2].map(axis => computeMaximum(points, point => point[axis]));
  const centre = maxima.map((maximum, axis) => (maximum - computeMaximum(points, point => -point[axis])) / 2);
  const radius = computeMaximum(points, ([x, y, z]) => Math.hypot(x - centre[0], y - centre[1], z - centre[2]));
  return { centre, halfExtents: [0, 1].map(axis => (rotatable ? radius : maxima[axis] - centre[axis])) };
}

// Returns the matrix `rotation` followed by rotations about the vertical and horizontal screen axes, in radians.
function rotateView(rotation, yaw, pitch) {
  const rows = [...rotation];
  for (const [axis, angle] of [[0, yaw], [1, -pitch]]) {
    const screenAxis = rows[axis], depthAxis = rows[2];
    const cos = Math.cos(angle), sin = Math.sin(angle);
    rows[axis] = screenAxis.map((value, index) => cos * value + sin * depthAxis[index]);
    rows[2] = depthAxis.map((value, index) => cos * value - sin * screenAxis[index]);
  }
  return rows;
}

// Draws `layers` with the bounds filling the canvas. Returns the zoom, which is below 1 if the layers exceed them.
function drawScene(canvas, layers, { centre, halfExtents }, { rotation = IDENTITY_ROTATION, labelled = false } = {}) {
  const pixelRatio = Math.max(devicePixelRatio, layers.some(layer => layer.kind === "surface") ? SUPERSAMPLING : 1);
  canvas.width = Math.round(canvas.clientWidth * pixelRatio);
  canvas.height = Math.round(canvas.clientHeight * pixelRatio);
  if (!canvas.width || !canvas.height) return 1;

  const rotatePoint = ([x, y, z]) =>
    rotation.map(row => row[0] * (x - centre[0]) + row[1] * (y - centre[1]) + row[2] * (z - centre[2]));
  const rotatedLayers = layers.map(layer => ({ ...layer, points: layer.points.map(rotatePoint) }));
  const extremePoints = rotatedLayers.flatMap(getExtremePoints);
  const padding = pixelRatio * (labelled && layers.some(layer => layer.labels) ? LABEL_PADDING : PADDING);
  const computeScale = extents =>
    Math.min(...[canvas.width, canvas.height].map((side, axis) => (side / 2 - padding) / (extents[axis] || 1e-300)));
  const nominalScale = computeScale(halfExtents);
  const actualExtents = [0, 1].map(axis => computeMaximum(extremePoints, point => Math.abs(point[axis])));
  const scale = Math.min(nominalScale, computeScale(actualExtents));
  drawLayers(canvas, rotatedLayers, { scale, pixelRatio, labelled });
  return scale / nominalScale;
}

// `layers` are in view coordinates, centred on the origin; `scale` is in device pixels per unit.
function drawLayers(canvas, layers, { scale, pixelRatio, labelled }) {
  const { width, height } = canvas;
  const context = canvas.getContext("2d");
  const strokeUnit = pixelRatio * Math.sqrt(canvas.clientWidth / 150);
  let depthBuffer = null;
  const isOccluded = ([x, y, z]) =>
    depthBuffer && z < depthBuffer[Math.round(y) * width + Math.round(x)] - DEPTH_TOLERANCE * width;
  context.lineJoin = context.lineCap = "round";
  for (const layer of layers) {
    const points = layer.points.map(([x, y, z]) => [width / 2 + scale * x, height / 2 - scale * y, scale * z]);
    if (layer.image) {
      const [[left, top], [right, bottom]] = points;
      context.drawImage(layer.image, left, top, right - left, bottom - top);
      continue;
    }
    if (layer.kind === "surface") {
      depthBuffer = rasteriseSurface(context, points, layer.cells, computeVertexColours(layer));
      continue;
    }
    if (layer.halfWidths) drawBand(context, points, layer.cells, layer.halfWidths.map(radius => scale * radius));
    context.strokeStyle = context.fillStyle = layer.colour;
    context.lineWidth = (layer.halfWidths || layer.role === "truth" ? 0.8 : 1.2) * strokeUnit;
    context.setLineDash(layer.role === "truth" ? [2 * strokeUnit, 2 * strokeUnit] : []);
    if (layer.kind === "curve") {
      drawCurve(context, points, layer);
      continue;
    }
    if (layer.links) drawLinks(context, points, layer.links);
    drawMarkers(context, points.filter(point => !isOccluded(point)), layer, strokeUnit);
    if (!labelled) continue;
    layer.labels?.forEach((label, index) => {
      if (!isOccluded(points[index])) drawLabel(context, points[index], label, strokeUnit, pixelRatio);
    });
  }
}

// Calls `draw` now, and again when each image of `layers` has been decoded.
function drawWhenLoaded(layers, draw) {
  for (const { image } of layers) image?.addEventListener("load", draw);
  draw();
}
