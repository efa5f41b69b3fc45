// Decoding of the layers that `layers.py` serialises. A layer is a curve, a point set, a surface or an image.

const PAGE_DATA = JSON.parse(document.getElementById("page-data").textContent);

function decodeBuffer(bufferIndex) {
  const bytes = Uint8Array.from(atob(PAGE_DATA.buffers[bufferIndex]), character => character.charCodeAt(0));
  return new Uint16Array(bytes.buffer);
}

// Returns rows of three numbers; columns that were not serialised are zero.
function dequantiseRows({ offset, step, buffer }) {
  const codes = decodeBuffer(buffer);
  const columnCount = offset.length;
  return Array.from({ length: codes.length / columnCount }, (_, row) =>
    [0, 1, 2].map(column => (column < columnCount ? offset[column] + step * codes[row * columnCount + column] : 0)));
}

function dequantiseScalars(quantised) {
  return quantised ? dequantiseRows(quantised).map(row => row[0]) : null;
}

function decodeLayer(layerIndex) {
  const layer = PAGE_DATA.layers[layerIndex];
  return {
    ...layer,
    is3d: layer.points.offset.length === 3,
    points: dequantiseRows(layer.points),
    cells: decodeBuffer(layer.cells),
    halfWidths: dequantiseScalars(layer.halfWidths),
    values: dequantiseScalars(layer.values),
    partIndices: "partIndices" in layer ? decodeBuffer(layer.partIndices) : null,
    links: "links" in layer ? decodeBuffer(layer.links) : null,
    modes: (layer.modes ?? []).map(mode => ({
      displacements: dequantiseRows(mode.displacements),
      values: dequantiseScalars(mode.values),
    })),
    image: layer.image && Object.assign(new Image(), { src: layer.image }),
  };
}

// Returns the layers that the `data-layers` attribute of `element` lists.
function decodeElementLayers(element) {
  return JSON.parse(element.dataset.layers).map(decodeLayer);
}

// Returns `layer` displaced by `coefficients[k]` standard deviations along each of its modes.
function deformLayer(layer, coefficients) {
  const sumOverModes = getTerm => layer.modes.reduce((sum, mode, k) => sum + coefficients[k] * getTerm(mode), 0);
  return {
    ...layer,
    points: layer.points.map((point, index) =>
      point.map((coordinate, axis) => coordinate + sumOverModes(mode => mode.displacements[index][axis]))),
    values: layer.values?.map((value, index) => value + sumOverModes(mode => mode.values[index])),
  };
}
