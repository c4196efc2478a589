const KEYS_HELP = "Up and Down choose a node, Enter selects it, + and - zoom, 0 fits, W A S D pan";
const PAN_KEYS = { w: [0, 60], a: [60, 0], s: [0, -60], d: [-60, 0] };
const LEGEND = { removed: "− removed", added: "+ added", changed: "changed by a step", failed: "× fails here", open: "▶ open match" };
const DRAG_PIXELS = 4;
const LONG_PAGE_PIXELS = 150;

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function isOnLongPage(node) {
  for (let outer = node; outer; outer = outer.parentElement ?? outer.getRootNode().host) {
    const scrolls = /auto|scroll/.test(getComputedStyle(outer).overflowY);
    if (scrolls && outer.scrollHeight > outer.clientHeight + LONG_PAGE_PIXELS) return true;
  }
  return false;
}

// One or two panes that are seen through the same camera.
class Panes {
  camera = new Camera();
  moved = false; // by the user, since the picture came
  onClick = () => {};

  constructor(parent) {
    this.root = parent.appendChild(element("div", "graph-view"));
    this.row = this.root.appendChild(element("div", "panes"));
    this.root.append(this.toolbar());
    new ResizeObserver(() => (this.moved ? this.draw() : this.frame())).observe(this.root);
    const light = (event) => this.light(event.target.closest?.("[data-points-at]")?.dataset.pointsAt);
    for (const kind of ["pointerover", "focusin"]) document.addEventListener(kind, light);
  }

  // `data.panes` is SVG that engine/draw wrote and escaped. All other text is set as text.
  show(data) {
    const previous = this.data;
    this.data = data;
    this.root.style.height = data.height;
    this.root.classList.toggle("clickable", Boolean(data.clickable));
    if (this.row.children.length !== data.panes.length) {
      this.row.replaceChildren(...data.panes.map(() => this.pane()));
    }
    const changed = String(previous?.panes) !== String(data.panes);
    [...this.row.children].forEach((pane, index) => {
      pane.querySelector(".caption").textContent = data.captions[index];
      pane.querySelector(".canvas").ariaLabel = `${data.captions[index]}. ${KEYS_HELP}`;
      if (changed) this.fill(pane, data.panes[index]);
    });
    if (changed) {
      const { x, y, width, height } = this.row.querySelector("svg").viewBox.baseVal;
      this.bounds = { x, y, width, height };
    }
    this.select(data.selected);
    if (changed || previous.centre !== data.centre) this.frame();
    if (data.reveal && !previous) this.root.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  fill(pane, svg) {
    const canvas = pane.querySelector(".canvas");
    canvas.innerHTML = svg;
    const roles = Object.keys(LEGEND).filter((role) => canvas.querySelector(`.node.${role}`));
    const entries = roles.map((role) => element("span", `key-${role}`, LEGEND[role]));
    pane.querySelector(".legend").replaceChildren(...entries);
  }

  pane() {
    const pane = element("div", "pane");
    const header = pane.appendChild(element("div", "header"));
    header.append(element("span", "caption"), element("span", "legend"));
    const canvas = pane.appendChild(element("div", "canvas"));
    Object.assign(canvas, { tabIndex: 0, role: "application" });
    canvas.addEventListener("pointerdown", (event) => this.drag(canvas, event));
    canvas.addEventListener("wheel", (event) => this.wheel(canvas, event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.key(canvas, event));
    return pane;
  }

  toolbar() {
    const bar = element("div", "toolbar");
    const add = (text, label, action) => {
      const button = bar.appendChild(element("button", "", text));
      Object.assign(button, { title: label, ariaLabel: label, onclick: action });
    };
    add("−", "Zoom out", () => this.move(() => this.camera.zoom(0.8)));
    add("+", "Zoom in", () => this.move(() => this.camera.zoom(1.25)));
    add("Fit", "Fit the picture", () => this.fit());
    add("⤢", "Full screen", () =>
      this.root.matches(":fullscreen") ? document.exitFullscreen() : this.root.requestFullscreen(),
    );
    return bar;
  }

  get size() {
    return this.row.querySelector(".canvas")?.getBoundingClientRect();
  }

  find(selector) {
    return [...this.row.querySelectorAll(selector)];
  }

  frame() {
    this.moved = false;
    if (!this.size?.width) return;
    const focus = [`:is(.op, .module, .fold)[data-node="${this.data.centre}"]`, ".node:is(.removed, .added, .failed, .matched)"]
      .map((selector) => this.find(selector))
      .find((nodes) => nodes.length);
    const boxes = (focus ?? this.find(".node")).map((node) => node.getBBox());
    const box = focus ? around(boxes) : (boxes.sort((a, b) => a.y - b.y)[0] ?? this.bounds);
    this.camera.frame(this.bounds, box, this.size);
    this.draw();
  }

  fit() {
    this.move(() => this.camera.fit(this.bounds, this.size));
  }

  move(change) {
    change();
    this.moved = true;
    this.draw();
  }

  draw() {
    if (!this.size?.width) return;
    const { x, y, width, height } = this.camera.view(this.size);
    for (const svg of this.find("svg")) svg.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
  }

  // The node that a condition in "Why it fired" is about.
  light(id) {
    if (id === this.lit) return;
    this.lit = id;
    for (const node of this.find(".lit")) node.classList.remove("lit");
    for (const node of this.find(`[data-node="${id}"]`)) node.classList.add("lit");
  }

  select(id) {
    for (const node of this.find(".selected")) node.classList.remove("selected");
    for (const node of this.find(`[data-node="${id}"]`)) node.classList.add("selected");
  }

  click(node) {
    if (!node || !this.data.clickable) return;
    this.select(node.dataset.node);
    this.onClick(Number(node.dataset.node));
  }

  drag(canvas, down) {
    if (down.button !== 0) return;
    let last = down;
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => {
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (last === down && Math.hypot(dx, dy) < DRAG_PIXELS) return;
      last = event;
      this.move(() => this.camera.pan(dx, dy));
    };
    const node = down.target.closest("[data-node]");
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      if (last === down && event.type === "pointerup") this.click(node);
    };
  }

  // On a long page the wheel is for scrolling, until the picture is clicked or Ctrl is held.
  wheel(canvas, event) {
    const wanted = event.ctrlKey || this.data.reveal || this.root.matches(":focus-within");
    if (!wanted && isOnLongPage(this.root)) return;
    event.preventDefault();
    const box = canvas.getBoundingClientRect();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    const factor = Math.exp(-Math.max(-150, Math.min(pixels, 150)) / (event.ctrlKey ? 150 : 500));
    const [dx, dy] = [event.clientX - box.x - box.width / 2, event.clientY - box.y - box.height / 2];
    this.move(() => this.camera.zoom(factor, dx, dy));
  }

  // Left and Right are left to the page, which steps with them.
  key(canvas, event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key;
    if (key === "+" || key === "=") this.move(() => this.camera.zoom(1.25));
    else if (key === "-") this.move(() => this.camera.zoom(0.8));
    else if (key === "0") this.fit();
    else if (key in PAN_KEYS) this.move(() => this.camera.pan(...PAN_KEYS[key]));
    else if (key === "ArrowDown") this.moveCursor(canvas, 1);
    else if (key === "ArrowUp") this.moveCursor(canvas, -1);
    else if (key === "Enter" || key === " ") this.click(canvas.querySelector(".cursor"));
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  moveCursor(canvas, by) {
    const nodes = [...canvas.querySelectorAll(":is(.op, .module, .fold)[data-node]")];
    const from = canvas.querySelector(".cursor") ?? canvas.querySelector(".op.selected");
    const inView = (node) => this.camera.sees(node.getBBox(), this.size);
    const next = from ? nodes[nodes.indexOf(from) + by] : (nodes.find(inView) ?? nodes[0]);
    if (!next) return;
    from?.classList.remove("cursor");
    next.classList.add("cursor");
    if (!inView(next)) this.move(() => this.camera.lookAt(next.getBBox()));
  }
}
