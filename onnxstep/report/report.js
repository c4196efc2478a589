const byId = (id) => document.getElementById(id);

// The HTML of each step. It is parsed when its page is shown, as there may be thousands.
async function readSteps() {
  const packed = byId("packed");
  if (!packed) return [...document.querySelectorAll("template.step")].map((each) => each.outerHTML);
  const binary = atob(packed.textContent);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).text()).split("\0");
}

function parsed(step) {
  const holder = document.createElement("div");
  holder.innerHTML = step;
  return holder.firstChild.content.children;
}

const steps = await readSteps();
const links = document.querySelectorAll("nav a");
const panes = new Panes(byId("panes"));
let page = 0; // the summary; the steps follow

function show(wanted) {
  links[page].ariaCurrent = null;
  page = Math.max(0, Math.min(wanted, steps.length));
  links[page].ariaCurrent = "page";
  links[page].scrollIntoView({ block: "nearest" });
  byId("timeline").value = page;
  byId("position").textContent = page ? `page ${page} of ${steps.length}` : "Summary";
  byId("back").ariaDisabled = page === 0;
  byId("next").ariaDisabled = page === steps.length;
  byId("summary").hidden = page > 0;
  byId("step").hidden = page === 0;
  if (page === 0) return;
  const [headline, before, after, details] = parsed(steps[page - 1]);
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
