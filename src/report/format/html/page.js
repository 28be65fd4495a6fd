"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const control = (id) => document.getElementById(id);

function filter() {
  const words = control("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [severity, cluster, owner] = ["severity", "cluster", "owner"].map((id) => control(id).value);
  const counted = control("new").checked ? "new" : "findings";
  const fits = (part, text) =>
    (!cluster || part.dataset.cluster === cluster) &&
    (!owner || part.closest("[data-owner]").dataset.owner === owner) &&
    words.every((word) => text.toLowerCase().includes(word));
  let [shown, total] = [0, 0];
  for (const cause of all(".cause")) {
    const places = all(".place", cause);
    for (const place of places) {
      const text = `${cause.querySelector("summary code").textContent} ${place.textContent}`;
      const number = Number(place.dataset[counted]);
      place.hidden = !fits(place, text) || !number || (!!severity && cause.dataset.severity !== severity);
      shown += place.hidden ? 0 : number;
      total += Number(place.dataset.findings);
    }
    cause.hidden = places.every((place) => place.hidden);
  }
  for (const row of all(".things tbody tr")) row.hidden = !fits(row, row.textContent);
  control("shown").textContent = `${shown} of ${total} shown`;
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
