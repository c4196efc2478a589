// Back, Next, Run, the timeline, the verdict and the panes. `Panes` comes from ui/graph_view.
//
// A step whose frame is here already is shown at once, and the server follows. Once the user
// rests, "settle" has the rest of the page drawn.

const REST_MS = 180;
const LONGEST_REST_MS = 2000;
const POLL_MS = 250;
const RESEND_MS = 400;
const TEXTS = ["position", "nodes", "rule", "place", "evidence"];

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
  constructor(parent, key) {
    this.root = parent.appendChild(element("div", "controls"));
    this.root.innerHTML = TEMPLATE;
    this.part = (name) => this.root.querySelector(name);
    this.part(".back").onclick = () => this.move(-1);
    this.part(".next").onclick = () => this.move(+1);
    this.part(".run").onclick = () => this.send({ kind: this.data.running ? "stop" : "run" });
    this.part(".skip").onclick = () => this.send({ kind: "skip" });
    this.part(".timeline").oninput = (event) => this.go("jump", Number(event.target.value));

    const host = parent.appendChild(element("div", `st-key-${key}_panes`));
    host.attachShadow({ mode: "open" }).append(element("style", "", PANES_CSS));
    this.panes = new Panes(host.shadowRoot);
    this.panes.onClick = (node) => this.send({ kind: "select", node });

    this.listening = new AbortController();
    const early = { capture: true, signal: this.listening.signal };
    document.addEventListener("keydown", (event) => this.onKey(event), early);
    document.addEventListener("pointerdown", () => (this.usesMouse = true), early);
    this.clock = setInterval(() => this.poll(), POLL_MS);
  }

  get waiting() {
    return this.sent !== undefined && this.sent.id !== this.data.answered;
  }

  update(data, trigger) {
    this.data = data;
    this.trigger = (command) => trigger("command", command);
    if (this.sent && !this.waiting) this.roundTrip = performance.now() - this.sentAt;
    if (!this.waiting) [this.wanted, this.sent] = [data.frame.step, undefined];
    // An answer to an older command must not take the picture back.
    if (!this.waiting || this.frame.step !== this.wanted) this.frame = data.frame;
    this.draw();
    clearTimeout(this.rest);
    if (data.unsettled && !this.waiting) {
      // On a crowded server, everyone's steps come before anyone's panels.
      const rest = Math.min(Math.max(REST_MS, 2 * (this.roundTrip ?? 0)), LONGEST_REST_MS);
      this.rest = setTimeout(() => this.trigger({ kind: "settle" }), rest);
    }
  }

  // The command leaves after the next paint, as Streamlit is slow to take it.
  send(command) {
    clearTimeout(this.rest);
    const step = this.waiting || this.wanted !== this.data.frame.step ? this.wanted : undefined;
    this.sent = { ...command, step, id: Math.random().toString(36) };
    this.sentAt = performance.now();
    this.patience = RESEND_MS + 2 * (this.roundTrip ?? 0);
    this.root.dataset.waiting = true;
    const leave = () => this.sent && this.trigger(this.sent);
    cancelAnimationFrame(this.leaving);
    if (command.painting) this.leaving = requestAnimationFrame(() => setTimeout(leave));
    else leave();
  }

  move(by) {
    this.go("step", this.wanted + by);
  }

  go(kind, step) {
    const wanted = Math.max(0, Math.min(step, this.data.most ?? Infinity));
    if (this.data.running || wanted === this.wanted) return;
    this.wanted = wanted;
    const ready = [this.data.frame, ...this.data.neighbours].find((each) => each.step === wanted);
    this.frame = ready ?? this.frame;
    this.send({ kind, painting: Boolean(ready) });
    if (ready) this.draw();
  }

  poll() {
    if (!this.root.isConnected) return this.dispose();
    if (this.waiting) return this.resendIfLost();
    const busy = this.data.running || this.data.expecting || document.querySelector(".awaiting");
    if (busy && !this.data.unsettled) this.trigger({ kind: "poll" });
  }

  resendIfLost() {
    const idle = document.querySelector("[data-test-script-state=notRunning]");
    // With the same id, so that an answer which is merely late still counts.
    // Ever more rarely, so that a crowded server is not crowded further.
    if (idle && performance.now() - this.sentAt > this.patience) {
      this.patience = 2 * (performance.now() - this.sentAt) + RESEND_MS;
      this.trigger(this.sent);
    }
  }

  onKey(event) {
    if (event.key === "Tab") this.usesMouse = false;
    const by = { ArrowLeft: -1, ArrowRight: +1 }[event.key];
    const modified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (!by || modified || !this.root.isConnected) return;
    // A clicked tab has the focus too, but only who came by keyboard means to change tabs.
    const target = event.composedPath()[0];
    const ours = target === this.part(".timeline") || (this.usesMouse && target.role === "tab");
    if (!ours && usesArrows(target)) return;
    event.preventDefault();
    event.stopPropagation();
    this.move(by);
  }

  draw() {
    const { data, frame, part, root } = this;
    const notice = frame === data.frame ? data.notice : "";
    root.dataset.step = frame.step;
    root.dataset.running = data.running;
    root.dataset.waiting = this.waiting;
    root.dataset.unsettled = data.unsettled || data.expecting;
    // Not `disabled`, which would take the keyboard's focus away.
    part(".back").ariaDisabled = data.running || frame.step === 0;
    part(".next").ariaDisabled = data.running || frame.step === data.most;
    part(".run").textContent = data.running ? "Stop" : "Run";
    part(".run").hidden = !data.canRun;
    part(".skip").hidden = !data.canSkip;
    Object.assign(part(".timeline"), { max: frame.last, value: this.wanted, hidden: data.running });
    Object.assign(part("progress"), { value: frame.progress ?? 0, hidden: !data.running });
    for (const name of TEXTS) part(`.${name}`).textContent = part(`.${name}`).title = frame[name] ?? "";
    part(".verdict").className = `verdict ${frame.verdict ?? ""}`;
    part(".verdict").textContent = frame.verdictText ?? "";
    // A warning is about the model, and so outlasts a step.
    part(".notice").textContent = data.noticeKind === "warning" ? data.notice : notice;
    part(".notice").className = `notice ${data.noticeKind}`;
    part(".notice").role = data.noticeKind === "error" ? "alert" : "status";
    if (frame.panes) {
      const selected = this.sent?.node ?? data.selected;
      const { panes, captions } = frame;
      this.panes.show({ panes, captions, height: data.height, selected, clickable: true });
    }
  }

  dispose() {
    this.listening.abort();
    clearInterval(this.clock);
    clearTimeout(this.rest);
  }
}

function usesArrows(element) {
  const roles = ["slider", "tab", "radio", "radiogroup", "toolbar", "combobox", "grid", "dialog"];
  const fields = "input:not([type=checkbox], [type=file]), textarea, select, [contenteditable]";
  return element.closest?.(`${fields}, ${roles.map((role) => `[role=${role}]`)}`);
}

export default function ({ parentElement, data, setTriggerValue }) {
  parentElement.controls ??= new Controls(parentElement, data.key);
  parentElement.controls.update(data, setTriggerValue);
}
