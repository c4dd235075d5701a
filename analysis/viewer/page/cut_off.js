// Stands first in the file, so that it runs even where the rest is missing.
document.documentElement.classList.add("scripted");
addEventListener("DOMContentLoaded", () => {
  // By now main.js has run, if it is there and unchanged.
  if (document.body.dataset.started) return;
  document.body.textContent =
    "This file is cut off or altered, so its profile cannot be read. Copy or export it again.";
  document.body.style.padding = "2em";
  document.body.ariaBusy = "false";
});
