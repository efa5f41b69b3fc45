// The scatter plot of specimens on two modes, operated by mouse, touch or keyboard.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const PLOT_MARGINS = { left: 50, right: 10, top: 10, bottom: 26 }; // CSS pixels
const DATA_MARGIN = 0.08; // of the data range
const PIXELS_PER_TICK = 50;
const HIT_RADII = { mouse: 14, pen: 14, touch: 24 };
const MARKER_PATHS = [
  "M-1,0a1,1 0 1,0 2,0a1,1 0 1,0 -2,0",
  "M-.9,-.9H.9V.9H-.9Z",
  "M0,-1.3L1.2,.9H-1.2Z",
  "M0,-1.3L1.2,0L0,1.3L-1.2,0Z",
  "M0,1.3L1.2,-.9H-1.2Z",
]; // their number is coprime to that of the group colours, which maximises the distinct combinations

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function createMarker(groupIndex, [x, y], radius) {
  return createSvgElement("path", {
    class: "marker",
    d: MARKER_PATHS[groupIndex % MARKER_PATHS.length],
    fill: PAGE_DATA.groupColours[groupIndex % PAGE_DATA.groupColours.length],
    transform: `translate(${x} ${y}) scale(${radius})`,
  });
}

// Returns the multiples within [minimum, maximum] of the smallest step of 1, 2 or 5 × 10^k that is at least `minStep`.
function computeTicks(minimum, maximum, minStep) {
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = magnitude * [1, 2, 5, 10].find(factor => factor * magnitude >= minStep);
  const firstMultiple = Math.ceil(minimum / step);
  const tickCount = Math.floor(maximum / step) - firstMultiple + 1;
  return Array.from({ length: tickCount }, (_, index) => (firstMultiple + index) * step);
}

// Returns the index of the item with the least finite cost, or null.
function findMinimumIndex(items, computeCost) {
  const costs = items.map(computeCost);
  const minimum = -computeMaximum(costs, cost => -cost);
  return Number.isFinite(minimum) ? costs.indexOf(minimum) : null;
}

// Dispatches "preview" and "select" with a specimen index (or null) as `detail`, and "move" with a map from mode index
// to coefficient when a position without a specimen is chosen.
class Morphospace extends EventTarget {
  #element;
  #svg;
  #data;
  #axes = [];
  #positions = [];
  #cursor = { coefficients: [], specimenIndex: null };
  #cursorGroup = createSvgElement("g", { class: "cursor" });

  // `data` holds `specimens` (id, coefficients, groups), `groupings`, and the standard `deviations` of the modes.
  constructor(element, data) {
    super();
    this.#element = element;
    this.#svg = element.querySelector("svg.plot");
    this.#data = data;
    for (const select of element.querySelectorAll("select")) select.addEventListener("change", () => this.#draw());
    this.#svg.addEventListener("pointermove", event => {
      if (event.pointerType !== "touch") this.#emit("preview", this.#findSpecimenAt(event));
    });
    this.#svg.addEventListener("pointerleave", () => this.#emit("preview", null));
    this.#svg.addEventListener("pointerup", event => this.#handlePointerUp(event));
    this.#svg.addEventListener("keydown", event => this.#handleKey(event));
    addEventListener("resize", () => this.#draw());
    this.#draw();
  }

  // Marks the position of `coefficients`, and names the specimen if `specimenIndex` is not null.
  setCursor(coefficients, specimenIndex) {
    this.#cursor = { coefficients, specimenIndex };
    const [x, y] = this.#project(coefficients);
    this.#cursorGroup.replaceChildren(createSvgElement("circle", { cx: x, cy: y, r: 9 }));
    if (specimenIndex === null) return;
    const label = createSvgElement("text", { y: y < 30 ? y + 24 : y - 14 }, this.#data.specimens[specimenIndex].id);
    this.#cursorGroup.append(label);
    const labelWidth = label.getComputedTextLength();
    label.setAttribute("x", Math.max(0, Math.min(x - labelWidth / 2, this.#svg.clientWidth - labelWidth)));
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }

  #getSelectedIndex(name) {
    return this.#element.querySelector(`select[name=${name}]`)?.selectedIndex ?? 0;
  }

  #project(coefficients) {
    return this.#axes.map(({ mode, origin, pixelsPerDeviation }) =>
      origin + pixelsPerDeviation * (coefficients[mode] ?? 0));
  }

  // Both axes have one scale in the units of the scores, so that distances in the plot are distances between shapes.
  #computeAxes() {
    const { specimens, deviations } = this.#data;
    const { left, right, top, bottom } = PLOT_MARGINS;
    const pixelRanges = [[left, this.#svg.clientWidth - right], [this.#svg.clientHeight - bottom, top]];
    const axes = ["x", "y"].map((name, axis) => {
      const mode = this.#getSelectedIndex(name);
      const [minimum, maximum] = [-1, 1].map(sign =>
        sign * Math.max(1, computeMaximum(specimens, ({ coefficients }) => sign * coefficients[mode])));
      const [start, end] = pixelRanges[axis];
      const maxScale = Math.abs(end - start) / ((1 + DATA_MARGIN) * (maximum - minimum) * deviations[mode]);
      return { mode, start, end, maxScale, midpoint: (minimum + maximum) / 2 };
    });
    const scale = Math.min(...axes.map(({ maxScale }) => maxScale));
    return axes.map(({ mode, start, end, midpoint }) => {
      const pixelsPerUnit = Math.sign(end - start) * scale;
      const pixelsPerDeviation = pixelsPerUnit * deviations[mode];
      const origin = (start + end) / 2 - pixelsPerDeviation * midpoint;
      return { mode, start, end, origin, pixelsPerUnit, pixelsPerDeviation };
    });
  }

  #createGrid() {
    return this.#axes.flatMap(({ start, end, origin, pixelsPerUnit }, axis) => {
      const otherAxis = this.#axes[1 - axis];
      const [minimum, maximum] = [start, end].map(pixel => (pixel - origin) / pixelsPerUnit);
      return computeTicks(minimum, maximum, PIXELS_PER_TICK / Math.abs(pixelsPerUnit)).flatMap(tick => {
        const pixel = origin + pixelsPerUnit * tick;
        const [path, label] = axis === 0
          ? [`M${pixel},${otherAxis.start}V${otherAxis.end}`, { x: pixel, y: otherAxis.start + 17, class: "x-tick" }]
          : [`M${otherAxis.start},${pixel}H${otherAxis.end}`, { x: otherAxis.start - 5, y: pixel, class: "y-tick" }];
        return [
          createSvgElement("path", { d: path, class: tick ? "grid" : "grid zero" }),
          createSvgElement("text", label, formatNumber(tick)),
        ];
      });
    });
  }

  #draw() {
    const { specimens, groupings } = this.#data;
    const groupingIndex = this.#getSelectedIndex("grouping");
    const radius = Math.min(Math.max(60 / Math.sqrt(specimens.length), 2), 5);
    this.#axes = this.#computeAxes();
    this.#positions = specimens.map(({ coefficients }) => this.#project(coefficients));
    const markers = createSvgElement("g", {});
    specimens.forEach(({ groups }, index) =>
      markers.append(createMarker(groups[groupingIndex] ?? 0, this.#positions[index], radius)));
    this.#svg.replaceChildren(...this.#createGrid(), markers, this.#cursorGroup);
    this.#drawLegend(groupings[groupingIndex] ?? []);
    this.setCursor(this.#cursor.coefficients, this.#cursor.specimenIndex);
  }

  #drawLegend(groupNames) {
    this.#element.querySelector(".legend").replaceChildren(...groupNames.map((name, groupIndex) => {
      const item = document.createElement("li");
      item.append(createSvgElement("svg", { width: 14, height: 14 }, createMarker(groupIndex, [7, 7], 5)), name);
      return item;
    }));
  }

  #getPointerPosition({ clientX, clientY }) {
    const { left, top } = this.#svg.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #findSpecimenAt(event) {
    const [pointerX, pointerY] = this.#getPointerPosition(event);
    const hitRadius = HIT_RADII[event.pointerType] ?? HIT_RADII.mouse;
    return findMinimumIndex(this.#positions, ([x, y]) => {
      const distance = Math.hypot(x - pointerX, y - pointerY);
      return distance <= hitRadius ? distance : Infinity;
    });
  }

  #handlePointerUp(event) {
    const specimenIndex = this.#findSpecimenAt(event);
    if (specimenIndex !== null) {
      this.#emit("select", specimenIndex);
      return;
    }
    const position = this.#getPointerPosition(event);
    this.#emit("move", new Map(this.#axes.map(({ mode, origin, pixelsPerDeviation }, axis) =>
      [mode, (position[axis] - origin) / pixelsPerDeviation])));
  }

  // Returns the specimen nearest to the cursor in the direction [dx, dy]; a lateral offset counts double.
  #findNeighbour([dx, dy]) {
    const [cursorX, cursorY] = this.#project(this.#cursor.coefficients);
    return findMinimumIndex(this.#positions, ([x, y]) => {
      const forwardOffset = dx * (x - cursorX) + dy * (y - cursorY);
      const lateralOffset = Math.abs(dy * (x - cursorX) - dx * (y - cursorY));
      return forwardOffset > 0 ? forwardOffset + 2 * lateralOffset : Infinity;
    });
  }

  #handleKey(event) {
    const direction = ARROW_DIRECTIONS[event.key];
    const step = { PageUp: -1, PageDown: 1 }[event.key];
    if (!direction && !step) return;
    event.preventDefault();
    const count = this.#positions.length;
    const currentIndex = this.#cursor.specimenIndex ?? (step > 0 ? -1 : 0);
    const specimenIndex = direction ? this.#findNeighbour(direction) : (currentIndex + step + count) % count;
    if (specimenIndex !== null) this.#emit("select", specimenIndex);
  }
}
