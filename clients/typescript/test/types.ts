// Checked by tsc, and never run: a guarded tool keeps its types.

import { Agent } from "@openai/agents";
import { generateText, type LanguageModel, tool } from "ai";
import { createAgent, tool as langchainTool } from "langchain";
import { InDoubt, type Turn } from "turnstate";
import { guard, isNotice, resume, suspend } from "turnstate/ai";
import { guard as middleware } from "turnstate/langchain";
import { guardedTool } from "turnstate/openai-agents";
import { z } from "zod";

declare const turn: Turn;
declare const model: LanguageModel;
const order = z.object({ order: z.string(), amount: z.number() });

const paid = await turn.call("refund", { amount: 5 }, async ({ amount }, { callId }) => ({ amount, callId }));
paid satisfies { amount: number; callId: string };
// @ts-expect-error The arguments have no such field.
await turn.call("refund", { amount: 5 }, ({ total }) => total);
InDoubt.find(new Error()) satisfies InDoubt | undefined;

const search = tool({ inputSchema: z.object({ query: z.string() }), execute: () => ["found"] });
const refund = tool({ inputSchema: order, execute: async ({ amount }) => ({ refunded: amount }) });
const tools = { search, ...guard(turn, { refund }) };
const result = await generateText({ model, messages: resume(tools, []), tools, toolApproval: suspend(tools) });
for (const part of result.staticToolResults) {
  if (part.toolName !== "refund") continue;
  part.input.amount satisfies number;
  // @ts-expect-error The amount is a number.
  part.input.amount satisfies string;
  // @ts-expect-error The output may be a notice.
  part.output.refunded satisfies number;
  if (!isNotice(part.output)) part.output.refunded satisfies number;
}

const withContext = tool({ inputSchema: order, contextSchema: z.object({ shop: z.string() }), execute: () => 1 });
await generateText({
  model,
  prompt: "",
  tools: guard(turn, { withContext }),
  toolsContext: { withContext: { shop: "" } },
});
// @ts-expect-error The tool needs its context.
await generateText({ model, prompt: "", tools: guard(turn, { withContext }) });

const agentTool = guardedTool((context: { turn: Turn }) => context.turn, {
  name: "refund",
  description: "",
  parameters: order,
  execute({ amount }, run) {
    // @ts-expect-error The amount is a number.
    amount satisfies string;
    return run?.context.turn.key;
  },
});
new Agent({ name: "shop", tools: [agentTool] });

const chainTool = langchainTool(() => "", { name: "refund", schema: order });
createAgent({ model: "", tools: [chainTool], middleware: [middleware(turn, [chainTool])] });
