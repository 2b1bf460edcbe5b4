// Makes OpenCode ask before it acts. It refuses what the user's own rules deny before it calls
// this hook, so nothing is loosened, as it would be by an "ask" rule added after theirs.
import { existsSync, writeFileSync } from "node:fs";

export default {
  id: "subagent-cockpit",
  async setup(context) {
    const unasked = new Set(context.options.unasked);
    await context.permission.hook("evaluate", (request) => {
      if (request.effect === "allow" && !unasked.has(request.action)) request.effect = "ask";
      // 2.2.5 sends no request while no prompt is open, and the next prompt would wait on it.
      if (request.effect === "ask" && !existsSync(context.options.prompting)) {
        request.effect = "deny";
        request.message = "Nobody can approve this now. Stop, and try again at the next prompt.";
      }
    });
    writeFileSync(context.options.loaded, "");
  },
};
