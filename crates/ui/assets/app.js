// Starts what the page needs. Without scripts every page still shows and every form still works.

import { drawCharts } from "./charts.js";
import { enhanceEditors } from "./editor.js";
import { follow } from "./live.js";
import { followLog } from "./logs.js";

function switchTheme() {
  const root = document.documentElement;
  const isDark =
    root.dataset.theme === "system" ? matchMedia("(prefers-color-scheme: dark)").matches : root.dataset.theme === "dark";
  root.dataset.theme = isDark ? "light" : "dark";
  document.cookie = `yurta_theme=${root.dataset.theme}; Path=/ui; Max-Age=31536000; SameSite=Lax`;
}

/**
 * Narrows a list as its form changes, and keeps the choice in the address.
 * @param {Event} event
 */
function search({ target }) {
  const form = target instanceof Element && target.closest("form.search");
  if (!(form instanceof HTMLFormElement)) return;
  const query = new URLSearchParams();
  new FormData(form).forEach((value, name) => value && query.set(name, String(value)));
  history.replaceState(null, "", `${location.pathname}?${query}`);
  follow({ afresh: true, delay: 150 });
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const field = document.querySelector("input[type=search]");
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key !== "/" || isTyping || !(field instanceof HTMLInputElement)) return;
  event.preventDefault();
  field.select();
}

/** Keeps the confirmation of an action out of bookmarks and reloads. */
function retireNotice() {
  if (!document.getElementById("notice")) return;
  const address = new URL(location.href);
  address.searchParams.delete("done");
  history.replaceState(null, "", address.href);
}

addEventListener("click", ({ target }) => target instanceof Element && target.closest("#theme") && switchTheme());
addEventListener("input", search);
addEventListener("keydown", focusSearch);
// A hidden page lets go of its connections, of which a browser has only six for each agent.
addEventListener("visibilitychange", () => follow({ afresh: true, delay: 0 }));
addEventListener("visibilitychange", followLog);
addEventListener("redrawn", followLog);

retireNotice();
enhanceEditors();
followLog();
drawCharts();
follow({ afresh: false, delay: 0 });
