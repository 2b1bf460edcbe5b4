// Makes OpenCode ask before it acts, and tells the cockpit when it is ready. OpenCode refuses what
// the user's own rules deny before it calls the hook, so nothing is loosened, as it would be by an
// "ask" rule added after theirs.
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

export default {
  id: "subagent-cockpit",
  async setup(context) {
    const { asks, unasked, prompting, ready } = context.options;
    if (asks) {
      await context.permission.hook("evaluate", (request) => {
        if (request.effect === "allow" && !unasked.includes(request.action)) request.effect = "ask";
        // 2.2.5 sends no request while no prompt is open, and the next prompt would wait on it.
        if (request.effect === "ask" && !existsSync(prompting)) {
          request.effect = "deny";
          request.message = "Nobody can approve this now. Stop, and try again at the next prompt.";
        }
      });
    }
    const report = () => writeFileSync(ready, "");
    if (context.options.servers.length === 0) report();
    else toolsOfServers(context).then(report, report);
  },
};

// They are registered some time after the session opens, and the first turn does not wait.
async function toolsOfServers(context) {
  const { servers, seconds } = context.options;
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(25)) {
    const found = new Set((await context.tool.list()).map((tool) => tool.options?.namespace));
    if (servers.every((name) => found.has(name))) return;
  }
}
