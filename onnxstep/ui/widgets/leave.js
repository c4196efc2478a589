// Goes to the stepper page in one move. Streamlit's own way first clears this page's address, and
// the browser's Back would then lead to the list of lessons and not to the part that was open.

export default function ({ data }) {
  if (window.leftFor === data.visit) return;
  window.leftFor = data.visit;
  history.pushState({}, "", `./?${data.address}`);
  dispatchEvent(new PopStateEvent("popstate"));
}
