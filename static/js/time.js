// Relative times and countdowns, with the exact local time on hover.

const exactly = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const SOON_SECONDS = 10 * 60;
const titled = new WeakMap();
// Deadlines are the server's, and this computer's clock may be wrong.
const skew = Date.parse(document.documentElement.dataset.now) - Date.now();
const now = () => Date.now() + (Math.abs(skew) > 10_000 ? skew : 0);

function span(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  const days = Math.floor(minutes / (24 * 60));
  if (days < 2) return `${Math.floor(minutes / 60)} h`;
  return days < 2 * 365 ? `${days} days` : `${Math.floor(days / 365)} years`;
}

function countdown(seconds) {
  if (seconds <= 0) return "expired";
  if (seconds >= SOON_SECONDS) return `${span(seconds)} left`;
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")} left`;
}

export function showTimes() {
  for (const time of document.querySelectorAll("time[data-style]")) {
    const moment = Date.parse(time.dateTime);
    const past = (now() - moment) / 1000;
    const { style } = time.dataset;
    if (titled.get(time) !== time.title) titled.set(time, (time.title = exactly.format(moment)));
    let text = past < 60 ? "just now" : span(past) + (style === "ago" ? " ago" : "");
    if (style === "exact") text = time.title;
    if (style === "left") {
      text = countdown(-past);
      time.toggleAttribute("data-soon", -past < SOON_SECONDS);
    }
    if (time.textContent !== text) time.textContent = text;
  }
}
