// Gives the point at which to click this element, or why there is none. An option is picked at once.
function () {
  if (!this.isConnected) return { error: "it is no longer on the page" };
  if (this.matches(":disabled")) return { error: "it is disabled" };
  const list = this.localName === "option" && this.closest("select");
  if (list) {
    this.selected = !(list.multiple && this.selected);
    for (const type of ["input", "change"]) list.dispatchEvent(new Event(type, { bubbles: true }));
    return {};
  }
  for (const target of [this, ...(this.labels ?? [])]) {
    target.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    for (const box of target.getClientRects()) {
      const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
      if (target.contains(target.getRootNode().elementFromPoint(x, y))) return { x, y };
    }
  }
  return { error: "it is hidden, or something covers it" };
}
