// What is wrong with the page at its present width.
() => {
  const found = [], all = (selector, within = document) => [...within.querySelectorAll(selector)];
  if (document.documentElement.scrollWidth > innerWidth) found.push("the page is wider than the screen");
  for (const node of all("main :is(td, th, p, h2, pre, select, .figure, text)").filter((node) => node.checkVisibility())) {
    const box = node.getBoundingClientRect(), frame = (node.closest(".card, .answer") ?? document.body).getBoundingClientRect();
    const spills = node.matches("td, p, h2, pre, .figure") && node.scrollWidth > node.clientWidth + 1;
    if (spills || box.left < frame.left - 1 || box.right > frame.right + 1) found.push(`cut off: ${node.textContent}`);
  }
  for (const chart of all(".chart")) {
    const ticks = all("text.y", chart).map((tick) => tick.textContent);
    if (new Set(ticks).size < Math.max(ticks.length, 2)) found.push(`ticks: ${ticks}`);
    if (/NaN|Infinity/.test(all("path", chart).map((path) => path.getAttribute("d")))) found.push("a line is not drawn");
  }
  const words = /\b(NaN|undefined|null|Infinity)\b|\[object|(?<![\w.,-])1 (run|job|day|hour|minute|host|time|trace|program)s\b/g;
  return [...found, ...(document.querySelector("main").innerText.match(words) ?? [])];
}
