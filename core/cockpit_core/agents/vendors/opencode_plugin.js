// Makes OpenCode ask before it acts, keeps it from working where nobody can see, and tells the
// cockpit when it is ready. OpenCode refuses what the user's own rules deny before it calls the
// permission hook, so nothing is loosened, as it would be by an "ask" rule added after theirs.
import { existsSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

// In 2.2.5 these write, publish or move the session, and check no permission first.
const UNCHECKED = /^opencode[._](worktree_create|session_move|artifact_(?!read|list)|schedule_create)/;
const NOT_WOKEN =
  "Once you end your turn, you are not woken when this finishes: you hear of it with the next " +
  "prompt. If you need its result, wait for it before you end your turn.";

export default {
  id: "subagent-cockpit",
  async setup(context) {
    await workOnlyDuringPrompts(context);
    if (context.options.asks) await askFirst(context);
    const report = () => writeFileSync(context.options.ready, "");
    if (context.options.servers.length === 0) report();
    else toolsOfServers(context).then(report, report);
  },
};

// When background work ends after its turn, 2.2.5 calls the model again and reports none of what
// follows over ACP. The result stays in the history, so the model has it at the next prompt.
async function workOnlyDuringPrompts(context) {
  let reached; // when the latest prompt that has reached the model was sent
  await context.session.hook("context", async ({ sessionID }) => {
    const sent = statSync(context.options.prompting, { throwIfNoEntry: false })?.mtimeMs;
    if (sent && sent === reached) return;
    if (!sent || isAheadOfPrompt(await context.session.context({ sessionID }), sent)) {
      throw new Error("Waiting for the next prompt.");
    }
    reached = sent;
  });
  await context.tool.hook("execute.before", (call) => {
    if (call.tool === "subagent" && call.input?.background) {
      call.input = { ...call.input, background: false };
    }
  });
  await context.tool.hook("execute.after", ({ result }) => {
    if (result?.metadata?.status === "running" && Array.isArray(result.content)) {
      result.content = [...result.content, { type: "text", text: NOT_WOKEN }];
    }
  });
}

// Whether background work woke the model while the prompt was still on its way.
function isAheadOfPrompt(messages, sent) {
  const prompt = messages.findLastIndex(({ type }) => type === "user" || type === "skill");
  const hasArrived = prompt >= 0 && +new Date(messages[prompt].time.created) >= Math.floor(sent);
  return !hasArrived && messages.slice(prompt + 1).some(({ type }) => type === "synthetic");
}

async function askFirst(context) {
  const { unasked, reading, askedReads, folder, prompting } = context.options;
  const pattern = new RegExp(askedReads, "is");
  const isAsked = (path) => spellings(folder, path).some((each) => pattern.test(each));
  await context.permission.hook("evaluate", (request) => {
    const { action, resources, metadata } = request;
    const paths = action === "read" ? resources : [metadata?.path ?? "."];
    const reads = reading.includes(action) && !paths.some(isAsked);
    if (request.effect === "allow" && !reads && !unasked.includes(action)) request.effect = "ask";
    // 2.2.5 sends no request while no prompt is open, and the next prompt would wait on it.
    if (request.effect === "ask" && !existsSync(prompting)) {
      request.effect = "deny";
      request.message = "Nobody can approve this now. Stop, and try again at the next prompt.";
    }
  });
  await context.tool.hook("execute.before", async ({ tool, sessionID, agent, messageID, id }) => {
    if (!UNCHECKED.test(tool)) return;
    const source = { type: "tool", messageID, id };
    await context.permission.assert({ action: tool, resources: ["*"], sessionID, agent, source });
  });
}

function spellings(folder, path) {
  const whole = resolve(folder, path.replace(/^~(?=\/|$)/, homedir()));
  return existsSync(whole) ? [whole, realpathSync(whole)] : [whole];
}

// They are registered some time after the session opens, and the first turn does not wait.
async function toolsOfServers(context) {
  const { servers, seconds } = context.options;
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(25)) {
    const found = new Set((await context.tool.list()).map((tool) => tool.options?.namespace));
    if (servers.every((name) => found.has(name))) return;
  }
}
