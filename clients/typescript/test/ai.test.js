// What only the AI SDK's adapter has to handle.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { InDoubt, Turnstate } from "turnstate";
import { guard, resume, suspend } from "turnstate/ai";
import { z } from "zod";
import { scriptedModel } from "./frameworks/ai.js";
import { Server } from "./support/server.js";

const server = await Server.start();
after(() => server.stop());

const begin = (session, key = "msg-1") => new Turnstate(server).turn({ session, key });
const inputSchema = z.object({});

/** Returns settings for a model that calls each tool once. Its `heard` is what it was then told. */
function settings(tools, args = {}) {
  const model = scriptedModel((heard) => {
    model.heard = heard;
    return heard.length > 0 ? [] : Object.keys(tools).map((name) => ({ name, args, id: name }));
  });
  return { model, tools, messages: [{ role: "user", content: "Go." }], stopWhen: stepCountIs(5) };
}

test("a tool keeps its parsed input, its last output and its toModelOutput", async () => {
  const book = tool({
    inputSchema: z.object({ day: z.string().transform((text) => new Date(text)) }),
    async *execute({ day }) {
      yield "working";
      yield { year: day.getUTCFullYear() };
    },
    toModelOutput: ({ output }) => ({ type: "text", value: `booked for ${output.year.toFixed()}` }),
  });
  const turn = await begin("shapes");
  const allowed = settings(guard(turn, { book }, { ask: false }), { day: "2030-01-01" });
  await generateText(allowed);
  assert.deepEqual(allowed.model.heard, ["booked for 2030"]);

  const denied = settings(guard(turn, { book }), { day: "2031-01-01" });
  const [result] = await Promise.all([generateText(denied), server.answer("shapes", "deny")]);
  assert.equal(result.steps[0].toolResults[0].output.turnstate, "denied");
  assert.match(denied.model.heard[0], /^The user denied/);
});

test("a doubt ends a run of one step, and a stream, before the model is called again", async () => {
  const run = async () => {
    const tools = guard(await begin("doubt", "msg-2"), { refund: tool({ inputSchema, execute: () => "paid" }) });
    await assert.rejects(generateText({ ...settings(tools), stopWhen: undefined }), InDoubt);

    const streamed = settings(tools);
    await assert.rejects(async () => {
      for await (const part of streamText({ ...streamed, onError() {} }).fullStream)
        if (part.type === "error") throw part.error;
    }, InDoubt);
    assert.deepEqual(streamed.model.heard, []);
  };
  await (await begin("doubt")).call("slow", {}, run, { ask: false });
});

test("a no to a guarded call inside a tool is not told as a no to that tool", async () => {
  const turn = await begin("nested");
  const refund = tool({ inputSchema, execute: () => turn.call("email", {}, () => "sent") });
  const run = settings(guard(turn, { refund }, { ask: false }));
  await Promise.all([generateText(run), server.answer("nested", "deny_call")]);
  assert.match(run.model.heard[0], /refund started and may have had an effect. It stopped at its call of email.$/);
});

test("resume leaves the approval of an unguarded tool to the app", async () => {
  const plain = tool({ inputSchema, execute: () => "ran" });
  const tools = { own: plain, ...guard(await begin("mixed"), { refund: plain }) };
  const first = { ...settings(tools), toolApproval: { own: "user-approval", ...suspend(tools) } };
  const { content, responseMessages } = await generateText(first);
  const [own, guarded] = content.filter((part) => part.type === "tool-approval-request");
  const saved = [...first.messages, ...responseMessages];
  assert.deepEqual(
    resume(tools, saved)
      .at(-1)
      .content.map(({ approvalId }) => approvalId),
    [guarded.approvalId],
  );

  await server.answer("mixed", "allow_once");
  saved.push({
    role: "tool",
    content: [{ type: "tool-approval-response", approvalId: own.approvalId, approved: true }],
  });
  await generateText({ ...first, messages: resume(tools, saved) });
  assert.deepEqual(first.model.heard, ["ran", "ran"]);
});

test("what cannot be guarded is refused", async () => {
  const turn = begin("refused");
  assert.throws(() => guard(turn, { refund: tool({ inputSchema, execute() {} }) }), /await turnstate.turn/);
  await assert.rejects(async () => guard(await turn, { refund: tool({ inputSchema }) }), /has no execute/);
});
