// Expands the <details> elements around a link's target. The page is complete without this script.
function revealElement(id) {
  const target = document.getElementById(id);
  for (let element = target; element; element = element.parentElement) {
    if (element.tagName === "DETAILS") element.open = true;
  }
  target?.scrollIntoView();
}
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) revealElement(link.getAttribute("href").slice(1));
});
revealElement(location.hash.slice(1));
