// A button that is also a drop zone. It sends the files, and then tells Streamlit until it listens.

const REMIND_MS = 1500;

const limitOf = (megabytes) => (megabytes % 1024 ? `${megabytes} MB` : `${megabytes / 1024} GB`);

class Upload {
  constructor(parent) {
    this.root = parent.appendChild(Object.assign(document.createElement("div"), { className: "upload" }));
    this.root.innerHTML = `<label><input type="file"><b></b> <span class="faint"></span></label>
      <div class="notice error" role="alert"></div>`;
    [this.zone, this.problem] = this.root.children;
    [this.field, this.label, this.state] = this.zone.children;
    this.field.onchange = () => this.send([...this.field.files]);
    this.zone.ondragover = (event) => event.preventDefault();
    this.zone.ondrop = (event) => {
      event.preventDefault();
      this.send([...event.dataTransfer.files].slice(0, this.field.multiple ? undefined : 1));
    };
  }

  update(data, trigger) {
    const isAnswered = data.taken !== this.data?.taken || data.token !== this.data?.token;
    [this.data, this.trigger] = [data, trigger];
    this.label.textContent = this.field.ariaLabel = data.label;
    [this.zone.title, this.field.multiple] = [data.hint, data.several];
    if (isAnswered) this.rest();
  }

  rest(problem = "") {
    clearInterval(this.reminder);
    [this.root.ariaBusy, this.field.disabled, this.field.value] = [false, false, ""];
    this.state.textContent = `up to ${limitOf(this.data.megabytes)}`;
    this.problem.textContent = problem;
  }

  async send(files) {
    if (!files.length || this.field.disabled) return;
    const large = files.find((file) => file.size > this.data.megabytes * 2 ** 20);
    if (large) return this.rest(`${large.name} is over ${limitOf(this.data.megabytes)}, the limit for an upload.`);
    [this.root.ariaBusy, this.field.disabled, this.problem.textContent] = [true, true, ""];
    try {
      for (const [index, file] of files.entries()) await this.put(file, index, files.length);
    } catch (problem) {
      return this.rest(String(problem));
    }
    if (!this.field.disabled) return; // a redraw has taken them already
    this.state.textContent = "opening…";
    const remind = () => this.root.isConnected && this.trigger("command", "arrived");
    this.reminder = setInterval(remind, REMIND_MS);
    remind();
  }

  put(file, index, count) {
    return new Promise((resolve, reject) => {
      const request = new XMLHttpRequest();
      request.open("PUT", `upload/${this.data.token}/${index}/${count}?${new URLSearchParams({ name: file.name })}`);
      request.upload.onprogress = ({ loaded, total }) => (this.state.textContent = `${Math.floor((100 * loaded) / total)}%`);
      request.onload = () => (request.status < 300 ? resolve() : reject(request.responseText));
      request.onerror = () => reject(`${file.name} did not arrive: it cannot be read, or the connection was lost.`);
      request.send(file);
    });
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  parentElement.upload ??= new Upload(parentElement);
  parentElement.upload.update(data, setTriggerValue);
}
