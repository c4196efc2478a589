// Back, Next, Run, the timeline and the verdict.
//
// Streamlit merges requests that arrive while it is busy, so each command carries the absolute
// step that is wanted. Once the user rests, "settle" has the rest of the page drawn.

const REST_MS = 180;
const POLL_MS = 250;

const TEMPLATE = `
  <div class="row">
    <button class="back" title="Left arrow">Back</button>
    <button class="next primary" title="Right arrow">Next</button>
    <button class="run">Run</button>
    <button class="skip">Skip this place</button>
    <input class="timeline" type="range" min="0" aria-label="Timeline">
    <progress max="1" aria-label="Progress of the run"></progress>
    <span class="position"></span>
    <span class="nodes"></span>
  </div>
  <div class="headline" aria-live="polite">
    <span class="what"><b class="rule"></b> <span class="place"></span></span>
    <span class="verdict"></span>
    <span class="evidence"></span>
  </div>
  <div class="notice"></div>`;

class Controls {
  constructor(parent) {
    this.root = parent.appendChild(document.createElement("div"));
    this.root.className = "controls";
    this.root.innerHTML = TEMPLATE;
    this.part = (name) => this.root.querySelector(name);
    this.part(".back").onclick = () => this.move(-1);
    this.part(".next").onclick = () => this.move(+1);
    this.part(".run").onclick = () => this.send(this.data.running ? "stop" : "run");
    this.part(".skip").onclick = () => this.send("skip");
    this.part(".timeline").oninput = (event) => this.go("jump", Number(event.target.value));
    this.onKey = this.onKey.bind(this);
    document.addEventListener("keydown", this.onKey);
    this.clock = setInterval(() => this.poll(), POLL_MS);
  }

  get waiting() {
    return this.sent !== undefined && this.sent !== this.data.answered;
  }

  update(data, trigger) {
    this.data = data;
    this.trigger = trigger;
    if (!this.waiting) this.wanted = data.step;
    this.draw();
    clearTimeout(this.rest);
    if (data.unsettled && !this.waiting) {
      this.rest = setTimeout(() => this.trigger("command", { kind: "settle" }), REST_MS);
    }
  }

  send(kind) {
    clearTimeout(this.rest);
    this.sent = Math.random().toString(36);
    this.trigger("command", { kind, step: this.wanted, id: this.sent });
    this.root.dataset.waiting = true;
  }

  move(by) {
    this.go("step", this.wanted + by);
  }

  go(kind, step) {
    const wanted = Math.max(0, Math.min(step, this.data.most ?? Infinity));
    if (this.data.running || wanted === this.wanted) return;
    this.wanted = wanted;
    this.send(kind);
  }

  poll() {
    if (!this.root.isConnected) return this.dispose();
    const busy = this.data.running || this.data.expecting || document.querySelector(".awaiting");
    if (busy && !this.waiting && !this.data.unsettled) this.trigger("command", { kind: "poll" });
  }

  onKey(event) {
    const target = event.composedPath()[0];
    const onTimeline = target === this.part(".timeline");
    if (!this.root.isConnected || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.shiftKey || event.defaultPrevented || (usesArrows(target) && !onTimeline)) return;
    const by = { ArrowLeft: -1, ArrowRight: +1 }[event.key];
    if (!by) return;
    event.preventDefault();
    this.move(by);
  }

  draw() {
    const { data, part, root } = this;
    const write = (name, text) => {
      part(name).textContent = part(name).title = text;
    };
    root.dataset.step = data.step;
    root.dataset.running = data.running;
    root.dataset.waiting = this.waiting;
    root.dataset.unsettled = data.unsettled || data.expecting;
    // Not `disabled`, which would take the keyboard's focus away.
    part(".back").ariaDisabled = data.running || data.step === 0;
    part(".next").ariaDisabled = data.running || data.step === data.most;
    part(".run").textContent = data.running ? "Stop" : "Run";
    part(".run").hidden = !data.canRun;
    part(".skip").hidden = !data.canSkip;
    part(".timeline").max = data.last;
    part(".timeline").value = this.wanted;
    part(".timeline").hidden = data.running;
    part("progress").hidden = !data.running;
    part("progress").value = data.progress;
    for (const name of ["position", "nodes", "rule", "place", "evidence"]) write(`.${name}`, data[name]);
    part(".verdict").className = `verdict ${data.verdict}`;
    part(".verdict").textContent = data.verdictText;
    part(".notice").className = `notice ${data.noticeKind}`;
    part(".notice").role = data.noticeKind === "error" ? "alert" : "status";
    part(".notice").textContent = data.notice;
  }

  dispose() {
    document.removeEventListener("keydown", this.onKey);
    clearInterval(this.clock);
    clearTimeout(this.rest);
  }
}

function usesArrows(element) {
  const roles = "[role=slider], [role=tab], [role=radio], [role=combobox], [role=grid]";
  const fields = "input:not([type=checkbox], [type=file]), textarea, select, [contenteditable]";
  return element.closest?.(`${fields}, ${roles}`);
}

export default function ({ parentElement, data, setTriggerValue }) {
  parentElement.controls ??= new Controls(parentElement);
  parentElement.controls.update(data, setTriggerValue);
}
