// Makes OpenCode ask before it acts. It refuses what the user's own rules deny before it calls
// this hook, so nothing is loosened, as it would be by an "ask" rule added after theirs.
import { writeFileSync } from "node:fs";

export default {
  id: "subagent-cockpit",
  async setup(context) {
    const unasked = new Set(context.options.unasked);
    await context.permission.hook("evaluate", (request) => {
      if (request.effect === "allow" && !unasked.has(request.action)) request.effect = "ask";
    });
    writeFileSync(context.options.receipt, "");
  },
};
