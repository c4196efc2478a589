// Streamlit remembers the theme for the address at which the page was loaded, and for no other.

function shareTheme(pages) {
  const loadedAt = new URL(performance.getEntriesByType("navigation")[0].name).pathname;
  const own = `stActiveTheme-${loadedAt}-`;
  for (const key of Object.keys(localStorage).filter((each) => each.startsWith(own))) {
    for (const page of pages) {
      const path = new URL(page || ".", location.href).pathname;
      localStorage[key.replace(own, `stActiveTheme-${path}-`)] = localStorage[key];
    }
  }
}

export default function ({ data }) {
  window.onpagehide = () => shareTheme(data);
}
