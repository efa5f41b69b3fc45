// Vertex colours of surfaces, and the colour bar that explains them.

function parseColour(hexColour) {
  return [1, 3, 5].map(start => parseInt(hexColour.slice(start, start + 2), 16));
}

// `stops` are equally spaced RGB triples; `fraction` is clamped to [0, 1].
function interpolateColour(stops, fraction) {
  const position = Math.min(Math.max(fraction, 0), 1) * (stops.length - 1);
  const index = Math.min(Math.floor(position), stops.length - 2);
  return stops[index].map((start, channel) => start + (position - index) * (stops[index + 1][channel] - start));
}

function computeVertexColours({ points, values, colourScale, partIndices }) {
  if (values) {
    const { minimum, maximum } = colourScale;
    const stops = colourScale.stops.map(parseColour);
    return values.map(value => interpolateColour(stops, (value - minimum) / (maximum - minimum)));
  }
  const partColours = PAGE_DATA.partColours.map(parseColour);
  return points.map((_, index) => partColours[(partIndices?.[index] ?? 0) % partColours.length]);
}

function formatNumber(value) {
  return String(Number(value.toPrecision(3))).replace("-", "−");
}

// Hides `element` if `colourScale` is undefined.
function updateColourBar(element, colourScale) {
  element.hidden = !colourScale;
  if (!colourScale) return;
  element.querySelector(".gradient").style.background = `linear-gradient(to right, ${colourScale.stops})`;
  element.querySelector(".minimum").textContent = formatNumber(colourScale.minimum);
  element.querySelector(".maximum").textContent = formatNumber(colourScale.maximum);
  element.querySelector(".quantity").textContent = colourScale.label;
}
