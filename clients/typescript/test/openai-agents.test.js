// What only the OpenAI Agents adapter has to handle.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Agent, run, RunState, setTracingDisabled, tool } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents-core/testing";
import { Turnstate } from "turnstate";
import { guardedTool } from "turnstate/openai-agents";
import { z } from "zod";
import { Server } from "./support/server.js";

setTracingDisabled(true);
const server = await Server.start();
after(() => server.stop());

const begin = (session) => new Turnstate(server).turn({ session, key: "msg-1" });
const parameters = z.object({ currency: z.string().default("EUR") });
const refund = { name: "refund", description: "", parameters, execute: ({ currency }) => `paid in ${currency}` };

function agentOf(guarded) {
  const model = new ScriptedModel([[functionCall("refund", {}, { callId: "1" })], [assistantMessage("Done.")]]);
  return new Agent({ name: "shop", model, tools: [guarded] });
}
const heardBy = (agent) => agent.model.lastCall.request.input.at(-1).output.text;

test("the call that suspends is the call that runs, defaults included, and the saved run holds no token", async () => {
  const turn = await begin("defaults");
  const agent = agentOf(guardedTool(turn, refund, { suspend: true }));
  const saved = (await run(agent, "Go.", { context: { turn } })).state.toString();
  assert.ok(!saved.includes(server.token));
  assert.deepEqual((await server.answer("defaults", "allow_once")).args, { currency: "EUR" });

  const state = await RunState.fromString(agent, saved);
  for (const item of state.getInterruptions()) if (item.name === "refund") state.approve(item);
  await run(agent, state);
  assert.equal(heardBy(agent), "paid in EUR");
});

test("a tool keeps its errorFunction", async () => {
  const failing = { ...refund, execute: () => Promise.reject(new Error("the bank hung up")) };
  const errorFunction = (_run, error) => `Sorry: ${error.message}`;
  const agent = agentOf(guardedTool(await begin("words"), { ...failing, errorFunction }, { ask: false }));
  await run(agent, "Go.");
  assert.equal(heardBy(agent), "Sorry: the bank hung up");

  const throwing = guardedTool(await begin("null"), { ...failing, errorFunction: null }, { ask: false });
  await assert.rejects(run(agentOf(throwing), "Go."), /the bank hung up/);
});

test("what cannot be guarded is refused", async () => {
  const turn = await begin("refused");
  assert.throws(() => guardedTool(turn, tool(refund)), /not a tool that is built/);
  assert.throws(() => guardedTool(turn, { ...refund, outputSchema: parameters }), /remove its outputSchema/);
  assert.throws(() => guardedTool(turn, { ...refund, needsApproval: true }, { suspend: true }), /remove yours/);
  const lost = guardedTool((context) => context.turn, refund);
  await assert.rejects(run(agentOf(lost), "Go."), /has no turn/);
});
