// Keeps the part of a page that is marked `data-refresh` current. Everything works without this.

/** Whether replacing `region` now would take something from under the reader. */
function inUse(region) {
  return document.hidden || region.contains(document.activeElement) || !getSelection().isCollapsed;
}

async function refresh(region) {
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const next = page.getElementById("live");
  if (!next) throw new Error("the page is no longer available");
  if (!inUse(region)) region.replaceWith(next);
}

async function keepCurrent() {
  for (let region; (region = document.getElementById("live"))?.dataset.refresh; ) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * Number(region.dataset.refresh)));
    if (!inUse(region)) await refresh(region).catch(() => region.classList.add("stale"));
  }
}

for (const input of document.querySelectorAll("input[data-submit]")) {
  input.addEventListener("change", () => input.form.requestSubmit());
}
keepCurrent();
