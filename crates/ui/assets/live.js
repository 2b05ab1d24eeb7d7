// Keeps a page up to date. The agent holds a request back until the page has changed, and then sends it anew.

/** The shortest time between two requests, so that a busy cluster does not keep the agent rendering. */
const PAUSE = 400;
const PAUSE_AFTER_FAILURE = 3000;

let following = new AbortController();

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Follows the page at the present address, in place of whatever was followed before.
 * @param {{afresh: boolean, delay: number}} how With `afresh`, the first answer does not wait for a change.
 */
export async function follow({ afresh, delay }) {
  following.abort();
  const { signal } = (following = new AbortController());
  const [main, offline] = [document.querySelector("main"), document.getElementById("offline")];
  if (!main || !offline || !main.dataset.stamp || document.hidden) return;
  let stamp = afresh ? "" : main.dataset.stamp;
  await sleep(delay);
  while (!signal.aborted) {
    const fresh = await load(stamp, signal).catch(() => null);
    if (signal.aborted) return;
    offline.hidden = fresh !== null;
    stamp = (fresh && fresh.dataset.stamp) || "";
    if (fresh) {
      redraw(main, fresh);
      dispatchEvent(new Event("redrawn"));
      if (!stamp) return;
    }
    await sleep(fresh ? PAUSE : PAUSE_AFTER_FAILURE);
  }
}

/**
 * The page's content, or null if the cluster is away. A refusal is content, so that it replaces what it refuses.
 * @param {string} stamp
 * @param {AbortSignal} signal
 */
async function load(stamp, signal) {
  const response = await fetch(location.href, { headers: { "X-Yurta-Stamp": stamp }, signal });
  if (response.status >= 500) return null;
  return new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
}

/**
 * Makes `old` like `fresh` with few changes, so that focus, selection and what has been typed survive.
 * @param {Node} old
 * @param {Node} fresh
 */
function redraw(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // What an open dialog says is what its form must send.
  if (old.matches(":popover-open")) return;
  copyAttributes(old, fresh);
  if (old.hasAttribute("data-keep")) return;
  const [olds, freshes] = [Array.from(old.childNodes), Array.from(fresh.childNodes)];
  const spare = byKind(olds);
  const pairs = freshes.map((node) => ({ node, partner: (spare.get(kind(node)) || []).shift() }));
  spare.forEach((nodes) => nodes.forEach((node) => node.remove()));
  let next = old.firstChild;
  for (const { node, partner } of pairs) {
    if (partner) redraw(partner, node);
    // Moving an element would close its dialog and take its focus, so text gives way to it.
    while (partner instanceof Element && next instanceof Text) {
      const text = next;
      next = text.nextSibling;
      text.remove();
    }
    if (partner && partner === next) next = partner.nextSibling;
    else old.insertBefore(partner || node, next);
  }
}

/**
 * Two nodes of one kind can stand for each other. An ID makes a kind of its own.
 * @param {Node} node
 */
function kind(node) {
  return node instanceof Element ? `${node.tagName} ${node.id || node.classList[0]}` : node.nodeName;
}

/** @param {ChildNode[]} nodes */
function byKind(nodes) {
  /** @type {Map<string, ChildNode[]>} */
  const kinds = new Map();
  for (const node of nodes) {
    const alike = kinds.get(kind(node)) || [];
    alike.push(node);
    kinds.set(kind(node), alike);
  }
  return kinds;
}

/**
 * Whether a section is open is up to the visitor, and the look of a kept element up to its script.
 * @param {Element} old
 * @param {Element} fresh
 */
function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || (name === "class" && old.hasAttribute("data-keep"))) continue;
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
}
