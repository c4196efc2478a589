// Streamlit's page fetches every download a second time, to see its status, and never reads it.
// A large one would hold its connection open, and with it the file's memory and the server's exit.

window.plainFetch ??= window.fetch.bind(window);
window.fetch = (url, options) => {
  const isProbe = options === undefined && String(url).includes("/media/");
  return window.plainFetch(url, isProbe ? { method: "HEAD" } : options);
};

