// Tells the server the query that the address bar has now, until the server has moved on.

const REMIND_MS = 1000;

export default function ({ parentElement, setTriggerValue }) {
  parentElement.innerHTML = '<span class="awaiting"></span>';
  const tell = () => setTriggerValue("command", location.search || "?");
  const reminder = setInterval(tell, REMIND_MS);
  tell();
  return () => clearInterval(reminder);
}
