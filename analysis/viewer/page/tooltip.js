// The one tooltip, which follows the pointer and stays in the window.
import { make, makeFacts, part } from "./elements.js";

const POINTER_GAP = 14;

/**
 * @param {{clientX: number, clientY: number}} pointer
 * @param {string} title
 * @param {string} subtitle
 * @param {[string, string][]} facts
 */
export function showTooltip({ clientX, clientY }, title, subtitle, facts) {
  const tooltip = part("tooltip");
  tooltip.replaceChildren(make("b", "", title), make("div", "faint", subtitle), makeFacts(facts));
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const x = Math.max(Math.min(clientX + POINTER_GAP, innerWidth - width - 4), 0);
  const below = clientY + POINTER_GAP;
  const y = below + height < innerHeight ? below : clientY - POINTER_GAP - height;
  tooltip.style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px)`;
}

export function hideTooltip() {
  part("tooltip").hidden = true;
}
