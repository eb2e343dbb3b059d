import { once } from "node:events";
import { runAgent } from "./agent.js";

async function loaded() {
  process.send("loaded");
  await once(process, "message");
}

process.send(await runAgent(JSON.parse(process.argv[2]), { loaded }), () => process.exit());
