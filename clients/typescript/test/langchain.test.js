// What only LangChain's adapter has to handle.

import assert from "node:assert/strict";
import { after, mock, test } from "node:test";
import { fakeModel } from "@langchain/core/testing";
import { Command, MemorySaver } from "@langchain/langgraph";
import { AIMessage, createAgent, tool, ToolMessage } from "langchain";
import { Turnstate } from "turnstate";
import { guard } from "turnstate/langchain";
import { z } from "zod";
import { Server } from "./support/server.js";

const server = await Server.start();
after(() => server.stop());

const begin = (session) => new Turnstate(server).turn({ session, key: "msg-1" });
const define = (name, execute, fields) => tool(execute, { name, schema: z.object({}), ...fields });
const input = { messages: "Go." };

/** Returns an agent whose model calls each tool once. */
function agentOf(tools, middleware, checkpointer) {
  const model = fakeModel()
    .respondWithTools(tools.map(({ name }) => ({ name, args: {} })))
    .respond(new AIMessage("Done."));
  return createAgent({ model, tools, middleware, checkpointer });
}

test("an artifact is replayed, and a Command or an error message is not", async () => {
  const turn = await begin("replies");
  const say = (content, { toolCallId }, status) => new ToolMessage({ content, tool_call_id: toolCallId, status });
  const guarded = [
    define("artifact", () => ["paid", { id: 7 }], { responseFormat: "content_and_artifact" }),
    define("command", (_args, run) => new Command({ update: { messages: [say("moved", run)] } })),
    define("error", (_args, run) => say("the bank hung up", run, "error")),
  ];
  const search = mock.fn(() => "found");
  const tools = [...guarded, define("search", search)];
  const replies = async () => {
    const { messages } = await agentOf(tools, [guard(turn, guarded, { ask: false })]).invoke(input);
    return messages.filter(({ type }) => type === "tool");
  };
  const first = (await replies()).map(({ content }) => content);
  assert.deepEqual(first, ["paid", "moved", "the bank hung up", "found"]);

  const [artifact, command, error] = await replies();
  assert.deepEqual([artifact.content, artifact.artifact], ["paid", { id: 7 }]);
  assert.match(command.content, /has run, and succeeded/);
  assert.match(error.content, /unknown whether it took effect/);
  assert.equal(search.mock.callCount(), 2);
});

test("a resume value decides nothing, and a call that is still pending interrupts again", async () => {
  const execute = mock.fn(() => "paid");
  const tools = [define("refund", execute)];
  const agent = agentOf(tools, [guard(await begin("early"), tools, { suspend: true })], new MemorySaver());
  const config = { configurable: { thread_id: "early" } };
  for (const sent of [input, new Command({ resume: "allow_once" }), null]) {
    assert.equal((await agent.invoke(sent, config)).__interrupt__[0].value.state, "pending");
  }
  await server.answer("early", "allow_once");
  assert.equal((await agent.invoke(null, config)).messages.at(-1).content, "Done.");
  assert.equal(execute.mock.callCount(), 1);
});

test("a tool's name is refused, since a misspelt one would guard nothing", async () => {
  await assert.rejects(async () => guard(await begin("names"), ["refund"]), /not their names/);
});
