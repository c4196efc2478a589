// A scrolling list from which one row is picked. Up and Down move in it; it is one Tab stop.

const TYPING_MS = 200;

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

class Picker {
  constructor(parent) {
    this.root = parent.appendChild(element("div", "picker"));
    this.search = this.root.appendChild(element("input", "search"));
    this.list = this.root.appendChild(element("div", "rows"));
    this.more = this.root.appendChild(element("div", "more"));
    this.more.onclick = () => this.list.scrollBy({ top: (this.rowsBelow ? 0.8 : -0.8) * this.list.clientHeight });
    this.list.onscroll = () => this.countHidden();
    this.search.type = "search";
    this.search.oninput = () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.send({ search: this.search.value }), TYPING_MS);
    };
    this.list.onkeydown = (event) => this.onKey(event);
    new ResizeObserver(() => this.showCurrent()).observe(this.list);
  }

  showCurrent() {
    const current = this.list.querySelector("[aria-current=true]");
    if (current) this.list.scrollTop = current.offsetTop - this.list.clientHeight / 2;
    this.countHidden();
  }

  // Many systems hide a scroll bar until it is used.
  countHidden() {
    const { children, scrollTop, clientHeight } = this.list;
    const middles = [...children].map((row) => row.offsetTop + row.offsetHeight / 2 - scrollTop);
    const above = middles.filter((y) => y < 0).length;
    this.rowsBelow = middles.filter((y) => y > clientHeight).length;
    const counts = [above && `↑ ${above} above`, this.rowsBelow && `↓ ${this.rowsBelow} more`];
    this.more.textContent = counts.filter(Boolean).join("   ");
  }

  update(data, trigger) {
    this.send = (command) => trigger("command", command);
    this.search.hidden = data.search === null;
    this.search.placeholder = this.search.ariaLabel = data.hint;
    if (document.activeElement !== this.search) this.search.value = data.search ?? "";
    const described = JSON.stringify(data.rows);
    if (described === this.described) return;
    this.described = described;

    const focused = [...this.list.children].indexOf(document.activeElement);
    this.list.replaceChildren(...data.rows.map((row) => this.row(row)));
    const rows = this.list.children;
    const current = this.list.querySelector("[aria-current=true]");
    const entry = current ?? rows[Math.max(0, Math.min(focused, rows.length - 1))];
    if (entry) entry.tabIndex = 0;
    if (focused >= 0) entry?.focus({ preventScroll: true });
    this.showCurrent();
  }

  row({ id, lead, title, detail, kind, hint, current, closable, note, ticked }) {
    const row = element("button", `row ${kind}`);
    row.append(element("span", "lead", lead), element("span", "title", title));
    row.append(" ", element("span", "detail"));
    row.lastChild.append(element("bdi", "", detail));
    Object.assign(row, { title: hint || `${title} ${detail} ${note}`, tabIndex: -1, ariaCurrent: current });
    // The second click of a double click would pick the row that has taken this one's place.
    row.onclick = ({ detail, target }) => detail < 2 && this.send({ [target.className === "close" ? "close" : "pick"]: id });
    if (ticked !== null) Object.assign(row, { role: "checkbox", ariaChecked: ticked });
    if (note) row.append(element("span", "note", note));
    if (closable) {
      row.append(Object.assign(element("span", "close", "×"), { title: "Close (Delete)" }));
      row.onkeydown = ({ key }) => key === "Delete" && this.send({ close: id });
    }
    return row;
  }

  onKey(event) {
    const row = event.target;
    const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    next?.focus();
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  parentElement.picker ??= new Picker(parentElement);
  parentElement.picker.update(data, setTriggerValue);
}
