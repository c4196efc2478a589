const byId = (id) => document.getElementById(id);

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed.textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

if (byId("packed")) byId("steps").innerHTML = await unpack(byId("packed"));

const steps = document.querySelectorAll("template.step");
const links = document.querySelectorAll("nav a");
const panes = new Panes(byId("panes"));
let page = 0; // the summary; the steps follow

function show(wanted) {
  links[page].ariaCurrent = null;
  page = Math.max(0, Math.min(wanted, steps.length));
  links[page].ariaCurrent = "page";
  links[page].scrollIntoView({ block: "nearest" });
  byId("timeline").value = page;
  byId("position").textContent = page ? `${page} of ${steps.length}` : "Summary";
  byId("back").ariaDisabled = page === 0;
  byId("next").ariaDisabled = page === steps.length;
  byId("summary").hidden = page > 0;
  byId("step").hidden = page === 0;
  if (page === 0) return;
  const [headline, before, after, details] = steps[page - 1].content.cloneNode(true).children;
  byId("headline").replaceChildren(headline);
  byId("details").replaceChildren(details);
  panes.show({
    panes: [before.outerHTML, after.outerHTML],
    captions: ["Before", "After"],
    height: "max(300px, 52vh)",
  });
}

function go(wanted) {
  show(wanted);
  location.replace(`#${page}`);
}

const followAddress = () => show(parseInt(location.hash.slice(1)) || 0);

byId("timeline").max = steps.length;
byId("timeline").oninput = (event) => go(Number(event.target.value));
byId("back").onclick = () => go(page - 1);
byId("next").onclick = () => go(page + 1);
byId("theme").onclick = () => {
  const style = document.documentElement.style;
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = style.colorScheme ? "" : dark ? "light" : "dark";
};
addEventListener("keydown", (event) => {
  const wanted = { ArrowLeft: page - 1, ArrowRight: page + 1, Home: 0, End: Infinity }[event.key];
  if (wanted === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(wanted);
});
addEventListener("hashchange", followAddress);
followAddress();
