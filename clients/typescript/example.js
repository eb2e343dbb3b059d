// Two refunds, one allowed and one denied. It needs `turnstate` on the PATH, and no model key.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Approver, NotRun, Pending, Turnstate } from "turnstate";

function refund({ order, amount }) {
  console.log(`  the bank pays ${amount} for order ${order}`);
  return `Refunded ${amount}.`;
}

/** Handles one user message. It keeps nothing in memory, so each run could be in another process. */
async function agent(url, token) {
  const turn = await new Turnstate({ url, token }).turn({ session: "chat-7", key: "msg-1", input: "Refund A and B." });
  for (const [order, amount] of Object.entries({ A: 5, B: 500 })) {
    try {
      console.log(`  ${order}:`, await turn.call("refund", { order, amount }, refund, { suspend: true }));
    } catch (error) {
      if (!(error instanceof Pending || error instanceof NotRun)) throw error;
      console.log(`  ${order}:`, error.message);
    }
  }
}

/** Stands for the person, who would use the inbox. */
async function person(url, token) {
  const approver = new Approver({ url, token });
  for await (const { request, args } of approver.requests({ state: "pending" })) {
    if (args.amount <= 50) await approver.answer(request, "allow_once");
    else await approver.answer(request, "deny_call", { reason: "Too much" });
  }
}

// A throwaway server. Yours would be running already.
const dir = mkdtempSync(join(tmpdir(), "turnstate-"));
process.on("exit", () => rmSync(dir, { recursive: true }));
const log = ["--log", join(dir, "gate.db")];
const token = (name, role) => execFileSync("turnstate", ["token", "create", name, "--role", role, ...log]).toString();
const [agentToken, approverToken] = [token("shop", "agent"), token("ann", "approver")];
const server = spawn("turnstate", ["serve", "--json", "--listen", "127.0.0.1:0", ...log], {
  stdio: ["ignore", "pipe", "inherit"],
});
try {
  const [line] = await once(createInterface(server.stdout), "line");
  const { url } = JSON.parse(line);
  console.log("The agent asks:");
  await agent(url, agentToken);
  await person(url, approverToken);
  console.log("Ann has allowed A and denied B:");
  await agent(url, agentToken);
  console.log("The message is sent again, and the bank pays nothing:");
  await agent(url, agentToken);
} finally {
  server.kill();
}
