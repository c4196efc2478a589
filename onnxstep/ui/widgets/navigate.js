// Goes to another address in one move. Streamlit's own ways add entries to the browser's history,
// and its Back would then lead to an address that only leads here again.

export default function ({ data }) {
  if (window.lastTrip === data.trip) return;
  window.lastTrip = data.trip;
  history[data.replace ? "replaceState" : "pushState"]({}, "", data.url);
  dispatchEvent(new PopStateEvent("popstate"));
}
