// HTML that the server has written and escaped. A click on a [data-command] in it is reported.

export default function ({ parentElement, data, setTriggerValue }) {
  const root = (parentElement.linked ??= parentElement.appendChild(document.createElement("div")));
  root.className = "linked";
  if (root.shown !== data) root.innerHTML = root.shown = data;
  root.onkeydown = ({ key, target }) => key === "Enter" && target.role === "link" && target.click();
  root.onclick = (event) => {
    const command = event.target.closest("[data-command]")?.dataset.command;
    if (!command) return;
    event.preventDefault();
    if (event.detail < 2) setTriggerValue("command", command);
  };
}
