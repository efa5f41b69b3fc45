// The shape view of the model page, driven by the mode sliders and by the morphospace.

const NOMINAL_DEVIATIONS = 3; // the view keeps its scale for any single mode within this many standard deviations
const COEFFICIENT_FORMAT = new Intl.NumberFormat("en", {
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
  signDisplay: "negative",
});

// Box-Muller transform.
function sampleStandardNormal() {
  return Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
}

class Explorer {
  #element;
  #data = PAGE_DATA.morphospace;
  #viewer;
  #morphospace = null;
  #sliders;
  #backgroundLayers;
  #meanLayer;
  #bounds;
  #selection; // the state that is displayed while no specimen is previewed
  #previewIndex = null;

  constructor(element) {
    this.#element = element;
    this.#viewer = new Viewer(element.querySelector(".viewer"));
    this.#sliders = [...element.querySelectorAll("input[type=range]")];
    this.#backgroundLayers = decodeElementLayers(element);
    this.#meanLayer = this.#backgroundLayers.pop();
    const zeros = this.#sliders.map(() => 0);
    this.#bounds = this.#computeNominalBounds();
    this.#sliders.forEach((slider, mode) => slider.addEventListener("input", () =>
      this.#selectCoefficients(this.#selection.coefficients.with(mode, slider.valueAsNumber))));
    element.querySelector("#mean").addEventListener("click", () => this.#selectCoefficients(zeros));
    element.querySelector("#random").addEventListener("click", () =>
      this.#selectCoefficients(zeros.map(sampleStandardNormal)));
    if (this.#data) this.#connectMorphospace();
    this.#selectCoefficients(zeros);
  }

  #computeNominalBounds() {
    const extremeLayers = this.#meanLayer.modes.flatMap(mode =>
      [-1, 1].map(sign => deformLayer({ ...this.#meanLayer, modes: [mode] }, [sign * NOMINAL_DEVIATIONS])));
    return computeBounds([this.#meanLayer, ...extremeLayers], this.#meanLayer.is3d);
  }

  #connectMorphospace() {
    this.#morphospace = new Morphospace(this.#element.querySelector(".morphospace"), this.#data);
    this.#morphospace.addEventListener("preview", ({ detail }) => this.#previewSpecimen(detail));
    this.#morphospace.addEventListener("select", ({ detail }) => this.#selectState(this.#getSpecimenState(detail)));
    this.#morphospace.addEventListener("move", ({ detail }) =>
      this.#selectCoefficients(this.#sliders.map((_, mode) => detail.get(mode) ?? 0)));
    this.#element.querySelector("input[type=search]").addEventListener("input", ({ target }) => {
      const specimenIndex = this.#data.specimens.findIndex(({ id }) => id === target.value);
      if (specimenIndex >= 0) this.#selectState(this.#getSpecimenState(specimenIndex));
    });
  }

  #getSpecimenState(specimenIndex) {
    return { coefficients: this.#data.specimens[specimenIndex].coefficients, specimenIndex };
  }

  #selectCoefficients(coefficients) {
    this.#selectState({ coefficients, specimenIndex: null });
  }

  #selectState(state) {
    this.#selection = state;
    this.#previewIndex = null;
    this.#renderState(state);
  }

  #previewSpecimen(specimenIndex) {
    if (specimenIndex === this.#previewIndex) return;
    this.#previewIndex = specimenIndex;
    this.#renderState(specimenIndex === null ? this.#selection : this.#getSpecimenState(specimenIndex));
  }

  #describeShape(coefficients, specimen) {
    if (!specimen) return coefficients.some(Boolean) ? "Model instance" : "Mean shape";
    const groupNames = specimen.groups.map((groupIndex, index) => this.#data.groupings[index][groupIndex]);
    const approximation = specimen.layer === null ? [`reconstructed from ${coefficients.length} modes`] : [];
    return [specimen.id, ...groupNames, ...approximation].join(" · ");
  }

  #renderState({ coefficients, specimenIndex }) {
    const specimen = specimenIndex === null ? null : this.#data.specimens[specimenIndex];
    const layerIndex = specimen?.layer ?? null;
    const layer = layerIndex === null ? deformLayer(this.#meanLayer, coefficients) : decodeLayer(layerIndex);
    this.#viewer.showLayers([...this.#backgroundLayers, layer], this.#bounds);
    this.#morphospace?.setCursor(coefficients, specimenIndex);
    this.#element.querySelector(".caption").textContent = this.#describeShape(coefficients, specimen);
    this.#sliders.forEach((slider, mode) => {
      slider.value = coefficients[mode];
      slider.nextElementSibling.value = `${COEFFICIENT_FORMAT.format(coefficients[mode]).replace("-", "−")} SD`;
    });
  }
}
