// The server makes the file on the click. Steps that are still on their way go first.

const stepping = () => document.querySelector(".controls[data-waiting=true]");

class Download {
  constructor(parent) {
    this.root = parent.appendChild(Object.assign(document.createElement("div"), { className: "download" }));
    this.root.innerHTML = `<button><span class="label"></span> <span></span></button>
      <div class="notice error" role="alert"></div>`;
    [this.button, this.problem] = this.root.children;
    this.button.onclick = () => this.button.ariaBusy !== "true" && this.fetch();
  }

  update(data) {
    this.token = data.token;
    const [label, step] = this.button.children;
    label.textContent = data.label;
    this.button.title = data.hint;
    step.className = data.step ? "step-on-screen" : ""; // controls.js keeps it up to date
    if (data.step) step.textContent = document.querySelector(".controls")?.dataset.step ?? "";
  }

  async fetch() {
    [this.button.ariaBusy, this.problem.textContent] = [true, ""];
    try {
      while (stepping()) await new Promise((resolve) => setTimeout(resolve, 20));
      const step = document.querySelector(".controls")?.dataset.stepId ?? 0;
      const { url, error } = await (await fetch(`download/${this.token}/${step}`, { method: "POST" })).json();
      if (error) this.problem.textContent = error;
      else Object.assign(document.createElement("a"), { href: url, download: "" }).click();
    } catch {
      this.problem.textContent = "The server did not make the file. If it is running, its terminal says why.";
    }
    this.button.ariaBusy = false;
  }
}

export default function ({ parentElement, data }) {
  parentElement.download ??= new Download(parentElement);
  parentElement.download.update(data);
}
