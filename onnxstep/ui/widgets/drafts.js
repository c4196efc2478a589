// Streamlit hears of a text only when its box is left. This sends it while it is typed.

const PAUSE_MS = 150;

export default function ({ data }) {
  const listening = new AbortController();
  let timer, typed;
  const send = () => {
    timer = clearTimeout(timer);
    // A request outlasts its page only if it is small.
    fetch(`draft/${data.token}`, { method: "PUT", body: typed, keepalive: typed.length < 16_000 }).catch(() => {});
  };
  const note = ({ target }) => {
    if (!target.closest?.(`.st-key-${data.box}`)) return;
    clearTimeout(timer);
    [typed, timer] = [target.value, setTimeout(send, PAUSE_MS)];
  };
  const flush = () => timer && send();
  document.addEventListener("input", note, { signal: listening.signal });
  document.addEventListener("focusout", flush, { signal: listening.signal });
  addEventListener("pagehide", flush, { signal: listening.signal });
  return () => (flush(), listening.abort());
}
