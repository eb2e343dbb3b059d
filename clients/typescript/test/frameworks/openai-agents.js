import { Agent, Runner, RunContext, RunState, setTracingDisabled, tool } from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents-core/testing";
import { guardedTool } from "turnstate/openai-agents";

export { callId } from "turnstate/openai-agents";

setTracingDisabled(true);

export async function run({ scene, turn, options, suspend, resume, approve, signal, loaded }) {
  const tools = scene.toolNames.map((name) => {
    const definition = {
      name,
      description: name,
      parameters: scene.schema,
      execute: (args) => scene.execute(name, args),
    };
    if (turn) return guardedTool((context) => context.turn, definition, { ...options, suspend });
    return tool({ ...definition, needsApproval: true });
  });
  const agent = new Agent({ name: "shop", model: scriptedModel(scene), tools });
  const context = { turn };
  const input = resume
    ? await RunState.fromStringWithContext(agent, scene.load("run"), new RunContext(context))
    : scene.message;
  const session = fileSession(scene);
  await loaded();
  if (resume && (turn || approve !== undefined)) {
    for (const interruption of input.getInterruptions()) {
      if (turn || approve) input.approve(interruption);
      else input.reject(interruption);
    }
    scene.save("run", input.toString());
  }

  const result = await new Runner({ tracingDisabled: true }).run(agent, input, { context, session, signal });
  scene.save("run", result.state.toString());
  return result.interruptions.length;
}

function scriptedModel(scene) {
  const step = modelResponder(({ request }) => {
    const heard = request.input.filter(({ type }) => type === "function_call_result").map(({ output }) => output.text);
    const calls = scene.nextCalls(heard).map(({ id, name, args }) => functionCall(name, args, { callId: id }));
    return calls.length > 0 ? calls : [assistantMessage("Done.")];
  });
  return new ScriptedModel(Array(10).fill(step));
}

function fileSession(scene) {
  let items = scene.load("session") ?? [];
  const keep = (next) => scene.save("session", (items = next));
  return {
    getSessionId: async () => "chat",
    getItems: async () => items,
    addItems: async (added) => keep([...items, ...added]),
    clearSession: async () => keep([]),
    async popItem() {
      const last = items.at(-1);
      keep(items.slice(0, -1));
      return last;
    },
  };
}
