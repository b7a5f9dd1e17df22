// Written by `askfirst init --agent opencode`; `--remove` takes it away again.
import { spawn } from "node:child_process";

const HOOK = "@HOOK@";
const TOOLS = new RegExp("@TOOLS@");

// Resolves with the hook's output if it lets the call through. Anything else throws, which blocks the call.
function ask(payload) {
  return new Promise((resolve, reject) => {
    const hook = spawn("/bin/sh", ["-c", `exec ${HOOK}`]);
    let reply = "";
    let complaint = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => (reply += text));
    hook.stderr.setEncoding("utf8").on("data", (text) => (complaint += text));
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
    hook.on("error", reject);
    hook.on("close", (status) => (status === 0 ? resolve(reply) : reject(new Error(complaint || "askfirst: refused"))));
  });
}

const briefs = new Map();

async function brief(cwd, session_id) {
  if (!briefs.has(session_id)) {
    const asked = ask({ cwd, session_id, hook_event_name: "SessionStart" });
    briefs.set(session_id, asked.then((reply) => [JSON.parse(reply).additionalContext]).catch(() => []));
  }
  return briefs.get(session_id);
}

async function judge(cwd, session_id, tool_name, tool_input) {
  if (TOOLS.test(tool_name)) await ask({ cwd, session_id, tool_name, tool_input });
}

export default {
  id: "askfirst",

  // OpenCode 1
  server: async ({ directory }) => ({
    "tool.execute.before": ({ sessionID, tool }, { args }) => judge(directory, sessionID, tool, args),
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      system.push(...(await brief(directory, sessionID)));
    },
  }),

  // OpenCode 2
  async setup({ location, tool, session }) {
    await tool?.hook("execute.before", (call) => judge(location.directory, call.sessionID, call.tool, call.input));
    await session?.hook("context", async ({ sessionID, system }) => {
      system.push(...(await brief(location.directory, sessionID)).map((text) => ({ type: "text", text })));
    });
  },
};
