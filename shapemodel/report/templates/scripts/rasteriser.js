// A software rasteriser for triangles with a depth buffer and Gouraud shading, so that pages need no WebGL.

const LIGHT_DIRECTION = [-0.35, -0.45, 0.82];
const AMBIENT_INTENSITY = 0.35;

// Returns the area-weighted Lambertian intensity at each vertex. Lighting is two-sided.
function computeVertexIntensities(points, cells) {
  const intensitySums = new Float64Array(points.length);
  const areaSums = new Float64Array(points.length);
  for (let start = 0; start < cells.length; start += 3) {
    const vertices = cells.subarray(start, start + 3);
    const a = points[vertices[0]], b = points[vertices[1]], c = points[vertices[2]];
    const cross = (i, j) => (b[i] - a[i]) * (c[j] - a[j]) - (b[j] - a[j]) * (c[i] - a[i]);
    const x = cross(1, 2), y = cross(2, 0), z = cross(0, 1);
    const area = Math.hypot(x, y, z);
    const intensity = Math.sign(z) * (x * LIGHT_DIRECTION[0] + y * LIGHT_DIRECTION[1] + z * LIGHT_DIRECTION[2]);
    for (const vertex of vertices) {
      intensitySums[vertex] += Math.max(intensity, 0);
      areaSums[vertex] += area;
    }
  }
  return intensitySums.map((sum, vertex) =>
    AMBIENT_INTENSITY + (1 - AMBIENT_INTENSITY) * sum / (areaSums[vertex] || 1));
}

// Replaces the canvas content. `points` are in pixels, with one RGB triple each in `colours`. Returns the depth buffer.
function rasteriseSurface(context, points, cells, colours) {
  const { width, height } = context.canvas;
  const image = context.createImageData(width, height);
  const pixels = image.data;
  const depthBuffer = new Float32Array(width * height).fill(-Infinity);
  const intensities = computeVertexIntensities(points, cells);
  for (let start = 0; start < cells.length; start += 3) {
    const a = cells[start], b = cells[start + 1], c = cells[start + 2];
    const [ax, ay, az] = points[a], [bx, by, bz] = points[b], [cx, cy, cz] = points[c];
    const signedArea = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax);
    if (signedArea === 0) continue;
    const maxX = Math.min(Math.max(ax, bx, cx), width - 1);
    const maxY = Math.min(Math.max(ay, by, cy), height - 1);
    for (let y = Math.max(Math.ceil(Math.min(ay, by, cy)), 0); y <= maxY; y++) {
      for (let x = Math.max(Math.ceil(Math.min(ax, bx, cx)), 0); x <= maxX; x++) {
        // u, v and w are the barycentric weights of the pixel.
        const u = ((bx - x) * (cy - y) - (by - y) * (cx - x)) / signedArea;
        const v = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) / signedArea;
        const w = 1 - u - v;
        const depth = u * az + v * bz + w * cz;
        const pixelIndex = y * width + x;
        if (Math.min(u, v, w) < -1e-9 || depth <= depthBuffer[pixelIndex]) continue;
        depthBuffer[pixelIndex] = depth;
        const intensity = u * intensities[a] + v * intensities[b] + w * intensities[c];
        for (let channel = 0; channel < 3; channel++) {
          const albedo = u * colours[a][channel] + v * colours[b][channel] + w * colours[c][channel];
          pixels[4 * pixelIndex + channel] = intensity * albedo;
        }
        pixels[4 * pixelIndex + 3] = 255;
      }
    }
  }
  context.putImageData(image, 0, 0);
  return depthBuffer;
}
