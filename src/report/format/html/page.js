"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const control = (id) => document.getElementById(id);

function filter() {
  const words = control("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [severity, cluster] = [control("severity").value, control("cluster").value];
  const fits = (part, text) =>
    (!cluster || part.dataset.cluster === cluster) && words.every((word) => text.toLowerCase().includes(word));
  const causes = all(".cause");
  for (const cause of causes) {
    const places = all(".place", cause);
    for (const place of places) {
      const text = `${cause.querySelector("summary code").textContent} ${place.textContent}`;
      place.hidden = !fits(place, text) || (control("new").checked && !("new" in place.dataset));
    }
    cause.hidden = places.every((place) => place.hidden) || (!!severity && cause.dataset.severity !== severity);
  }
  for (const row of all("#leaks tbody tr")) row.hidden = !fits(row, row.textContent);
  control("shown").textContent = `${causes.filter((cause) => !cause.hidden).length} of ${causes.length} shown`;
}

async function copy(button) {
  const command = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(command);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

for (const button of all(".command button")) {
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
}
if (control("filters")) {
  control("filters").hidden = false;
  control("filters").addEventListener("input", filter);
  filter();
}
addEventListener("beforeprint", () => all(".cause").forEach((cause) => (cause.open = true)));
