// Written by `askfirst init --agent opencode`; `--remove` takes it away again.
import { spawn } from "node:child_process";

const HOOK = "@HOOK@";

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

export const AskFirst = async ({ directory }) => {
  let brief;
  return {
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      await ask({ cwd: directory, session_id: sessionID, tool_name: tool, tool_input: args });
    },
    "experimental.chat.system.transform": async (_, { system }) => {
      brief ??= ask({ cwd: directory, hook_event_name: "SessionStart" }).then(JSON.parse, () => ({}));
      const { additionalContext } = await brief;
      if (additionalContext) system.push(additionalContext);
    },
  };
};
