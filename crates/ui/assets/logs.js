// Follows a task's log. What a task writes only ever becomes text nodes.

import { sleep } from "./live.js";

/** How much is kept on the page. The download has the rest. */
const MAX_CHARACTERS = 1e6;
const PAUSE_AFTER_FAILURE = 3000;
// eslint-disable-next-line no-control-regex
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

/** @type {AbortController | null} */
let following = null;

/** Follows the page's log while it has one and is in view. */
export async function followLog() {
  const log = document.hidden ? null : document.getElementById("log");
  if (!log && following) following.abort();
  if (!log || (following && !following.signal.aborted)) return;
  const { signal } = (following = new AbortController());
  while (!signal.aborted) {
    try {
      const { started } = log.dataset;
      await read(log, signal);
      say("quiet", "Ended");
      // Reading again would lose the reader's place, so only a new start of the task is a reason to.
      while (!signal.aborted && log.dataset.started === started) {
        await new Promise((resolve) => addEventListener("redrawn", resolve, { once: true }));
      }
    } catch (error) {
      if (signal.aborted) return;
      say("warn", error instanceof RangeError ? error.message : "Cut off. Trying again");
      await sleep(PAUSE_AFTER_FAILURE);
    }
  }
}

/**
 * Each stream begins with the end of what was written before, so it replaces what is shown.
 * @param {HTMLElement} log
 * @param {AbortSignal} signal
 */
async function read(log, signal) {
  const response = await fetch(String(log.dataset.source), { signal });
  if (!response.ok || !response.body) throw new RangeError(await response.text());
  const [reader, decoder] = [response.body.getReader(), new TextDecoder()];
  log.textContent = "";
  log.classList.add("opened");
  say("good", "Following");
  let [size, end] = [0, 0];
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    // The log sticks to its end until the reader scrolls up, and again once they are back.
    const isAtEnd = log.scrollTop >= end || log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    const text = decoder.decode(chunk.value, { stream: true }).replace(TERMINAL_CODES, "").slice(-MAX_CHARACTERS);
    log.append(text);
    size += text.length;
    while (size > MAX_CHARACTERS && log.firstChild instanceof Text) {
      size -= log.firstChild.length;
      log.firstChild.remove();
    }
    if (isAtEnd) log.scrollTop = log.scrollHeight;
    end = log.scrollHeight - log.clientHeight - 1;
    // What arrives meanwhile comes as one piece, so a task that floods its log cannot freeze the page.
    await sleep(50);
  }
}

/**
 * @param {string} tone
 * @param {string} words
 */
function say(tone, words) {
  const state = document.getElementById("log-state");
  if (!state) return;
  state.className = `dot ${tone}`;
  state.textContent = words;
}
