// Start the page's parts. The server draws everything; these keep it current and send its forms.
import { startActing } from "./acting.js";
import { startFollowing } from "./live.js";
import { startNotices } from "./notices.js";
import { startPairing } from "./pairing.js";
import { startRevisions } from "./revisions.js";
import { startTimes } from "./times.js";
import { startTranscript } from "./transcript.js";

startTimes();
startNotices();
startPairing();
startRevisions();
startActing();
if (document.querySelector("#places")) {
  document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  startTranscript();
  startFollowing();
}
