// Gives the editor's plain text fields line numbers, colours and marks at mistakes, by a copy that lies under each.

/** The groups are in the order of `KINDS`. A string that does not end takes the rest of its line. */
const TOKENS = /(#.*|\/\/.*)|("(?:\\.|[^"\\])*"?)|\b(\d[\d.]*|true|false|null)\b|^(\s*[a-z_]+)(?=\s+["{])/g;
const KINDS = ["comment", "string", "literal", "block"];

export function enhanceEditors() {
  for (const field of document.querySelectorAll("textarea")) {
    if (!field.matches(".code > *")) continue;
    const copy = document.createElement("pre");
    copy.setAttribute("aria-hidden", "true");
    field.before(copy);
    mirror(field, copy);
    field.addEventListener("input", () => mirror(field, copy));
    field.addEventListener("keydown", (event) => press(field, event));
    // Going back to the page restores the text without an `input` event.
    addEventListener("pageshow", () => mirror(field, copy));
    markFindings(field, copy);
  }
}

/**
 * Redraws only the lines between the first and the last that differ.
 * @param {HTMLTextAreaElement} field
 * @param {HTMLElement} copy
 */
function mirror(field, copy) {
  const [lines, rows] = [field.value.split("\n"), Array.from(copy.children)];
  let [start, end] = [0, 0];
  const shared = Math.min(lines.length, rows.length);
  while (start < shared && rows[start].textContent === lines[start]) start++;
  while (start + end < shared && rows[rows.length - 1 - end].textContent === lines[lines.length - 1 - end]) end++;
  rows.slice(start, rows.length - end).forEach((row) => row.remove());
  const next = copy.children.item(start);
  lines.slice(start, lines.length - end).forEach((line) => copy.insertBefore(coloured(line), next));
  field.scrollTop = 0;
}

/** @param {string} line */
function coloured(line) {
  const row = document.createElement("div");
  let end = 0;
  for (const match of line.matchAll(TOKENS)) {
    const token = document.createElement("span");
    token.className = `token-${KINDS[match.slice(1).findIndex(Boolean)]}`;
    token.textContent = match[0];
    row.append(line.slice(end, match.index), token);
    end = Number(match.index) + match[0].length;
  }
  row.append(line.slice(end));
  return row;
}

/**
 * Enter keeps the indentation, and with Ctrl it plans. Tab is left alone, so that the keyboard can leave the field.
 * @param {HTMLTextAreaElement} field
 * @param {KeyboardEvent} event
 */
function press(field, event) {
  if (event.key !== "Enter" || event.isComposing || !field.form) return;
  if (event.ctrlKey || event.metaKey) return field.form.requestSubmit();
  const before = field.value.slice(0, field.selectionStart);
  const indentation = before.slice(before.lastIndexOf("\n") + 1).replace(/\S.*/, "");
  // No newer call keeps the field's history for undo.
  if (document.execCommand("insertText", false, `\n${indentation}`)) event.preventDefault();
}

/**
 * @param {HTMLTextAreaElement} field
 * @param {HTMLElement} copy
 */
function markFindings(field, copy) {
  for (const link of document.querySelectorAll(`.findings a[href="#${field.id}"]`)) {
    const at = Number(link.getAttribute("data-line")) - 1;
    const row = copy.children.item(at);
    if (!row) continue;
    row.classList.add(link.closest(".bad") ? "bad" : "warn");
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const lines = field.value.split("\n");
      const start = lines.slice(0, at).reduce((sum, line) => sum + line.length + 1, 0);
      field.focus({ preventScroll: true });
      field.setSelectionRange(start, start + (lines[at] || "").length);
      (copy.children.item(at) || copy).scrollIntoView({ block: "center" });
    });
  }
}
