// The browser's end of onnxstep/ui/views/channel.py. Commands leave one at a time, so they keep their order.

const MOVES = ["step", "jump"];
const FAILURE = "The server did not carry that out. If it is still running, its terminal says why.";

class Channel {
  queue = [];
  flying = null;
  news = null; // the latest
  failure = "";
  isStale = false; // the tab shows another model now, or the server has forgotten it

  constructor(onNews) {
    this.onNews = onNews;
  }

  get waiting() {
    return this.queue.length > 0 || (this.flying !== null && this.flying.kind !== "poll");
  }

  // News comes as an answer, and with Streamlit's page. Either may overtake the other.
  take(news) {
    const sameModel = news.token === this.news?.token;
    if (!sameModel) [this.queue, this.isStale] = [[], false];
    if (!sameModel || news.serial > this.news.serial) this.news = news;
  }

  send(kind, number = 0, query = "") {
    if (MOVES.includes(kind) && this.queue.at(-1)?.kind === kind) this.queue.pop();
    this.queue.push({ kind, number, query });
    this.leave();
  }

  poll() {
    if (!this.flying) this.send("poll");
  }

  async leave() {
    if (this.flying || !this.queue.length) return;
    const { kind, number, query } = (this.flying = this.queue.shift());
    const { token } = this.news;
    try {
      const reply = await fetch(`command/${token}/${kind}/${number}${query}`, { method: "POST" });
      const news = reply.status === 410 ? null : await reply.json();
      if (token === this.news.token && news) this.take(news);
      else if (token === this.news.token) this.isStale = true;
      this.failure = "";
    } catch {
      [this.failure, this.queue] = [FAILURE, []];
    }
    this.flying = null;
    this.leave();
    this.onNews();
  }
}
