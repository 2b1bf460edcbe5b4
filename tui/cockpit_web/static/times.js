// Times in the reader's own zone: an age for the last day, and a date before that.

function words(moment) {
  const minutes = Math.floor((Date.now() - moment) / 60000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h ago`;
  return moment.toLocaleDateString([], { month: "short", day: "numeric" });
}

export function writeTimes(within) {
  for (const time of within.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    if (time.textContent !== words(moment)) time.textContent = words(moment);
    time.title ||= moment.toLocaleString();
  }
}

export function startTimes() {
  writeTimes(document);
  setInterval(() => writeTimes(document), 15000);
}
