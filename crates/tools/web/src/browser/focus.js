// Readies this element for new text. Gives `keys` if the text is still to be typed, or why it cannot be.
function (text) {
  if (!this.isConnected) return { error: "it is no longer on the page" };
  if (this.matches(":disabled") || this.readOnly) return { error: "it is disabled or read-only" };
  const type = this.localName === "input" ? this.type : this.localName;
  this.focus();
  if (["textarea", "text", "search", "email", "url", "tel", "password", "number"].includes(type) || this.isContentEditable) {
    if (this.getRootNode().activeElement !== this) return { error: "it does not take the focus" };
    if (this.select) this.select();
    else getSelection().selectAllChildren(this);
    return { keys: true };
  }
  if (type === "select") {
    const option = [...this.options].find((option) => option.label === text || option.value === text);
    if (!option || option.disabled) return { error: "it has no such option" };
    option.selected = true;
  } else if (["date", "time", "datetime-local", "month", "week", "color", "range"].includes(type)) {
    const before = this.value;
    this.value = text;
    if (this.value !== text) {
      this.value = before;
      return { error: `that is no value for a ${type} field (dates are like 2030-12-31, times like 23:59)` };
    }
  } else {
    return { error: "it takes no text" };
  }
  for (const type of ["input", "change"]) this.dispatchEvent(new Event(type, { bubbles: true }));
  return {};
}
