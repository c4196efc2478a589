// Back, Next, Run, the timeline, the verdict and the panes. It builds on `Channel`, `Address` and `Panes`.
//
// A step whose frame is here already is shown at once, and the server follows. Once the user
// rests, Streamlit is asked to draw the rest of the page: the page "settles".

const REST_MS = 180;
const LONGEST_REST_MS = 5000;
const LOST_MS = 2000;
const SLOW_MS = 400;
const LOOK_MS = 20;
const POLL_MS = 250;
const TEXTS = ["position", "nodes", "rule", "place", "evidence"];

const TEMPLATE = `
  <div class="row">
    <button class="back" title="Left arrow">Back</button>
    <button class="next primary" title="Right arrow">Next</button>
    <button class="group" title="Go on to the next step of a new kind (Shift and right arrow)">Skip repeats</button>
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
  channel = new Channel(() => this.follow());
  settleMs = 0; // how long the page last took to settle

  constructor(parent, key) {
    this.root = parent.appendChild(element("div", "controls"));
    this.root.innerHTML = TEMPLATE;
    this.part = (name) => this.root.querySelector(name);
    this.part(".back").onclick = () => this.move(-1);
    this.part(".next").onclick = () => this.move(+1);
    this.part(".run").onclick = () => this.send(this.news.running ? "stop" : "run", this.wanted);
    this.part(".group").onclick = () => this.skipRepeats();
    this.part(".skip").onclick = () => this.send("skip");
    this.part(".timeline").oninput = (event) => this.go("jump", Number(event.target.value));

    const host = parent.appendChild(element("div", `st-key-${key}_panes`));
    host.attachShadow({ mode: "open" }).append(element("style", "", PANES_CSS));
    this.panes = new Panes(host.shadowRoot);
    this.panes.onClick = (node) => this.send("select", (this.selected = node));

    this.listening = new AbortController();
    const early = { capture: true, signal: this.listening.signal };
    document.addEventListener("keydown", (event) => this.onKey(event), early);
    document.addEventListener("pointerdown", () => (this.usesMouse = true), early);
    // Another tab may have moved the model meanwhile.
    document.addEventListener("visibilitychange", () => document.hidden || this.channel.poll(), early);
    this.address = new Address((query) => this.send("navigate", 0, query), this.listening.signal);
    this.clock = setInterval(() => this.poll(), POLL_MS);
  }

  get news() {
    return this.channel.news;
  }

  update({ looks, news }, trigger) {
    this.looks = looks;
    this.trigger = trigger;
    if (this.settlingSince && (news.token !== this.news.token || news.serial > this.settlingFrom)) {
      this.settleMs = performance.now() - this.settlingSince;
      this.settlingSince = undefined;
    }
    this.channel.take(news);
    this.follow();
  }

  follow() {
    const { news, waiting, isStale } = this.channel;
    if (!waiting) [this.wanted, this.selected] = [news.frame.step, news.selected];
    // An answer to an older command must not take the picture back.
    if (!waiting || this.frame.step !== this.wanted) this.frame = news.frame;
    this.draw();
    if (!waiting && !isStale) this.address.write(news);
    if ((news.unsettled || isStale) && !waiting && !this.settlingSince) {
      // On a crowded server, everyone's steps come before anyone's panels.
      const rest = Math.min(Math.max(REST_MS, this.settleMs ** 2 / REST_MS), LONGEST_REST_MS);
      this.rest ??= setTimeout(() => this.settle(), this.isStepping ? rest : 0);
    }
  }

  settle() {
    this.rest = undefined;
    // Streamlit would join the two runs, and the other one could lose its redraw.
    if (isRunning()) return void (this.rest = setTimeout(() => this.settle(), LOOK_MS));
    [this.settlingSince, this.settlingFrom] = [performance.now(), this.news.serial];
    this.trigger("command", "settle");
  }

  send(kind, number, query) {
    this.rest = clearTimeout(this.rest);
    if (!this.channel.waiting) this.waitingSince = performance.now();
    this.isStepping = MOVES.includes(kind);
    this.channel.send(kind, number, query);
    this.draw();
  }

  skipRepeats() {
    if (this.looks.canRun && !this.news.running) this.send("group", this.wanted);
  }

  move(by) {
    this.go("step", this.wanted + by);
  }

  go(kind, step) {
    const { running, most, frame, neighbours } = this.news;
    const wanted = Math.max(0, Math.min(step, most ?? Infinity));
    if (running || wanted === this.wanted) return;
    this.wanted = wanted;
    this.frame = [frame, ...neighbours].find((each) => each.step === wanted) ?? this.frame;
    this.send(kind, wanted);
  }

  poll() {
    if (!this.root.isConnected) return this.dispose();
    const { running, expecting, unsettled } = this.news;
    if (this.channel.waiting) this.draw();
    if (isConnected() && this.wasCutOff) this.channel.poll(); // the server may be a new one
    this.wasCutOff = !isConnected();
    if (this.settlingSince) this.settleAgainIfLost();
    else if (!unsettled && (running || expecting || document.querySelector(".awaiting"))) {
      this.channel.poll();
    }
  }

  // Streamlit may drop a trigger that meets another run. A new server knows nothing of this page.
  settleAgainIfLost() {
    if (isConnected() && !isRunning() && performance.now() - this.settlingSince > LOST_MS) {
      this.settlingSince = undefined;
      if (this.channel.isStale) location.reload();
      else this.follow();
    }
  }

  onKey(event) {
    if (event.key === "Tab") this.usesMouse = false;
    const by = { ArrowLeft: -1, ArrowRight: +1 }[event.key];
    const modified = event.altKey || event.ctrlKey || event.metaKey;
    if (!by || modified || !this.root.isConnected) return;
    // A clicked tab has the focus too, but only who came by keyboard means to change tabs.
    const target = event.composedPath()[0];
    const ours = target === this.part(".timeline") || (this.usesMouse && target.role === "tab");
    if (!ours && usesArrows(target)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.shiftKey && by > 0) this.skipRepeats();
    else this.move(by);
  }

  draw() {
    const { news, looks, frame, selected, part, root } = this;
    const { waiting, failure } = this.channel;
    root.dataset.step = frame.step;
    root.dataset.stepId = news.stepId;
    root.dataset.running = news.running;
    root.dataset.waiting = waiting;
    root.dataset.slow = waiting && performance.now() - this.waitingSince > SLOW_MS;
    root.dataset.unsettled = news.unsettled || news.expecting || this.channel.isStale;
    for (const each of document.querySelectorAll(".step-on-screen")) each.textContent = frame.step;
    // Not `disabled`, which would take the keyboard's focus away.
    part(".back").ariaDisabled = news.running || frame.step === 0;
    part(".next").ariaDisabled = news.running || frame.step === news.most;
    const spent = frame === news.frame && news.nothingLeft && !news.running;
    part(".next").classList.toggle("spent", spent && frame.step === frame.last);
    part(".run").classList.toggle("spent", spent);
    part(".run").textContent = news.running ? "Stop" : "Run";
    part(".run").hidden = part(".group").hidden = !looks.canRun;
    part(".group").ariaDisabled = news.running || spent;
    part(".skip").hidden = !news.canSkip;
    Object.assign(part(".timeline"), { max: frame.last, value: this.wanted, hidden: news.running });
    Object.assign(part("progress"), { value: frame.progress ?? 0, hidden: !news.running });
    for (const name of TEXTS) part(`.${name}`).textContent = part(`.${name}`).title = frame[name] ?? "";
    part(".verdict").className = `verdict ${frame.verdict ?? ""}`;
    part(".verdict").textContent = frame.verdictText ?? "";
    // A warning is about the model, and so outlasts a step.
    const notice = frame === news.frame || news.noticeKind === "warning" ? news.notice : "";
    const kind = failure ? "error" : news.noticeKind;
    part(".notice").textContent = failure || notice;
    part(".notice").className = `notice ${kind}`;
    part(".notice").role = kind === "error" ? "alert" : "status";
    if (frame.panes) {
      const { panes, captions } = frame;
      this.panes.show({ panes, captions, height: looks.height, selected, clickable: true });
    }
  }

  dispose() {
    this.listening.abort();
    clearInterval(this.clock);
    clearTimeout(this.rest);
  }
}

function isRunning() {
  return document.querySelector("[data-test-script-state=running]");
}

function isConnected() {
  return Boolean(document.querySelector("[data-test-connection-state=CONNECTED]"));
}

function usesArrows(element) {
  const roles = ["slider", "tab", "radio", "radiogroup", "toolbar", "combobox", "grid", "dialog"];
  const fields = "input:not([type=checkbox], [type=file]), textarea, select, [contenteditable]";
  return element.closest?.(`${fields}, ${roles.map((role) => `[role=${role}]`)}`);
}

export default function ({ parentElement, data, setTriggerValue }) {
  parentElement.controls ??= new Controls(parentElement, data.looks.key);
  parentElement.controls.update(data, setTriggerValue);
}
