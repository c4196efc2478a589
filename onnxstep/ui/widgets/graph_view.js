// Streamlit calls this on every run. The panes outlive the run, so that the view stays put.
export default function ({ data, parentElement, setTriggerValue }) {
  parentElement.panes ??= new Panes(parentElement);
  parentElement.panes.onClick = (node) => setTriggerValue("clicked", node);
  parentElement.panes.show(data);
}
