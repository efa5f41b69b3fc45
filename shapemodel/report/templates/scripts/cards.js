// The grid of specimen cards, and the dialog that enlarges one.

const PRELOAD_MARGIN = "400px";

function drawCard(card) {
  const layers = decodeElementLayers(card);
  drawWhenLoaded(layers, () => drawScene(card.querySelector("canvas"), layers, computeBounds(layers, false)));
}

// Draws each card when it first approaches the viewport, and all of them before printing.
function drawCardsLazily(cards) {
  const observer = new IntersectionObserver(entries => {
    for (const { target } of entries.filter(entry => entry.isIntersecting)) {
      observer.unobserve(target);
      drawCard(target);
    }
  }, { rootMargin: PRELOAD_MARGIN });
  cards.forEach(card => observer.observe(card));
  addEventListener("beforeprint", () => cards.forEach(drawCard));
}

function setUpCardDialog(dialog, cards) {
  const viewer = new Viewer(dialog.querySelector(".viewer"));
  let currentIndex = 0;
  const showCard = index => {
    currentIndex = (index + cards.length) % cards.length;
    const card = cards[currentIndex];
    dialog.querySelector("strong").textContent = card.querySelector("strong").textContent;
    dialog.querySelector(".position").textContent = `${currentIndex + 1} of ${cards.length}`;
    dialog.querySelector(".details").replaceChildren(
      ...[...card.querySelectorAll("small")].map(line => line.cloneNode(true)));
    viewer.showLayers(decodeElementLayers(card));
  };
  cards.forEach((card, index) => card.addEventListener("click", () => {
    viewer.resetView();
    dialog.showModal();
    showCard(index);
  }));
  dialog.querySelector(".previous").addEventListener("click", () => showCard(currentIndex - 1));
  dialog.querySelector(".next").addEventListener("click", () => showCard(currentIndex + 1));
  dialog.addEventListener("keydown", event => {
    const step = ARROW_DIRECTIONS[event.key]?.[0];
    if (step && !event.defaultPrevented) showCard(currentIndex + step);
  });
}
