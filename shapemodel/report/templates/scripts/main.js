// Entry point: connects the components that the page contains.

const pageCards = [...document.querySelectorAll(".card")];
drawCardsLazily(pageCards);
setUpCardDialog(document.querySelector("dialog"), pageCards);
for (const element of document.querySelectorAll(".explorer")) new Explorer(element);
