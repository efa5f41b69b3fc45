// A large canvas with rotation by pointer or keyboard, a view reset, a colour bar and a zoom notice.

const RADIANS_PER_PIXEL = 0.01;
const PIXELS_PER_KEY_PRESS = 15;
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

class Viewer {
  #element;
  #canvas;
  #layers = [];
  #bounds = null;
  #rotation = IDENTITY_ROTATION;
  #pointerPosition = null;

  constructor(element) {
    this.#element = element;
    this.#canvas = element.querySelector("canvas");
    this.#canvas.addEventListener("pointerdown", event => this.#startDrag(event));
    this.#canvas.addEventListener("pointermove", event => this.#continueDrag(event));
    this.#canvas.addEventListener("keydown", event => this.#handleKey(event));
    element.querySelector(".reset-view").addEventListener("click", () => this.resetView());
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
  }

  // `bounds` keeps one scale over several calls; by default it fits `layers`.
  showLayers(layers, bounds) {
    this.#layers = layers;
    this.#bounds = bounds ?? computeBounds(layers, this.#isRotatable);
    this.#canvas.classList.toggle("rotatable", this.#isRotatable);
    this.#element.querySelector(".rotation-controls").hidden = !this.#isRotatable;
    updateColourBar(this.#element.querySelector(".colour-bar"), layers.find(layer => layer.values)?.colourScale);
    drawWhenLoaded(layers, () => this.#draw());
  }

  resetView() {
    this.#rotation = IDENTITY_ROTATION;
    this.#draw();
  }

  get #isRotatable() {
    return this.#layers.some(layer => layer.is3d);
  }

  #draw() {
    if (!this.#bounds) return;
    const zoom = drawScene(this.#canvas, this.#layers, this.#bounds, { rotation: this.#rotation, labelled: true });
    const percentage = Math.round(100 * zoom);
    this.#element.querySelector(".zoom").textContent = percentage < 100 ? `Zoomed out to ${percentage}%` : "";
  }

  #rotate(dx, dy) {
    this.#rotation = rotateView(this.#rotation, RADIANS_PER_PIXEL * dx, RADIANS_PER_PIXEL * dy);
    this.#draw();
  }

  #startDrag(event) {
    this.#canvas.setPointerCapture(event.pointerId);
    this.#pointerPosition = [event.clientX, event.clientY];
  }

  #continueDrag(event) {
    if (!this.#isRotatable || !this.#canvas.hasPointerCapture(event.pointerId)) return;
    const [previousX, previousY] = this.#pointerPosition;
    this.#pointerPosition = [event.clientX, event.clientY];
    this.#rotate(event.clientX - previousX, event.clientY - previousY);
  }

  #handleKey(event) {
    const direction = ARROW_DIRECTIONS[event.key];
    if (!this.#isRotatable || !direction) return;
    event.preventDefault();
    this.#rotate(...direction.map(component => PIXELS_PER_KEY_PRESS * component));
  }
}
