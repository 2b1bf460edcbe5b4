// Gives Pi approvals, questions and MCP servers for one process. Nothing is installed in the
// user's config. If this file does not load, Pi exits, so no call runs unasked.
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const settings = JSON.parse(process.env.SUBAGENT_COCKPIT_PI ?? "{}");
const { asks = true, unasked = [], reading = [], askedReads = "^", servers = {} } = settings;
const LARGEST_OLD_TEXT = 4 * 2 ** 20;

// As Pi's file tools read a path, so that rules judge the file that would really be touched.
function absolute(path, cwd) {
  const bare = path.replace(/^@/, "").replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ");
  if (bare.startsWith("file://")) return fileURLToPath(bare);
  return resolve(cwd, bare.replace(/^~(?=\/|$)/, homedir()));
}

function isAsked(path) {
  const pattern = new RegExp(askedReads, "is");
  return pattern.test(path) || (existsSync(path) && pattern.test(realpathSync(path)));
}

function oldText(path) {
  try {
    const found = statSync(path);
    const shown = found.isFile() && found.size <= LARGEST_OLD_TEXT;
    return shown ? readFileSync(path, "utf8") : "[the old content is too large to show]\n";
  } catch {
    return null;
  }
}

export default function (pi) {
  for (const [name, server] of Object.entries(servers)) {
    pi.registerMcpServer(name, { ...server, exposure: "direct" });
  }

  pi.on("tool_call", async ({ toolCallId, toolName, input }, context) => {
    if (!asks || unasked.includes(toolName)) return;
    const call = { toolCallId, toolName, input };
    if (typeof input.path === "string" && !toolName.startsWith("mcp__")) {
      call.path = absolute(input.path, context.cwd);
      if (toolName === "write") call.oldText = oldText(call.path);
    }
    if (reading.includes(toolName) && !isAsked(call.path ?? context.cwd)) return;
    // Without the signal, `abort` hangs while the dialog is open.
    if (await context.ui.confirm("approval", JSON.stringify(call), { signal: context.signal })) return;
    return { block: true, reason: "The user rejected this tool call." };
  });

  pi.registerTool({
    name: "question",
    label: "Question",
    description: "Ask the user to choose one of several options.",
    parameters: {
      type: "object",
      properties: {
        question: { type: "string" },
        options: { type: "array", items: { type: "string" } },
      },
      required: ["question", "options"],
    },
    async execute(_id, { question, options }, signal, _onUpdate, context) {
      const answer = await context.ui.select(question, options, { signal });
      return { content: [{ type: "text", text: answer ?? "The user did not answer." }], details: {} };
    },
  });
}
