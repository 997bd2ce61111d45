// An agent pays an invoice through the official MCP SDK. Run it twice: it pays once.
//
//     PAYLATCH_URL=... PAYLATCH_TOKEN=... node dist/agent.js INVOICE AMOUNT
//
// It needs no model. To use one, give it `listTools()`, and pass its calls to `callTool`.

import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { type Schemas, setting } from "./client.js";

const [invoice = "087", amount = "45.00"] = process.argv.slice(2);

const mcp = new Client({ name: "ops", version: "1.0.0" });
await mcp.connect(
  new StreamableHTTPClientTransport(new URL(`${setting("PAYLATCH_URL")}/mcp`), {
    requestInit: { headers: { Authorization: `Bearer ${setting("PAYLATCH_TOKEN")}` } },
  }),
);

/** For the tools that answer with a payment. Each is safe to repeat with the same arguments. */
async function call(name: string, args: Record<string, unknown>): Promise<Schemas["Payment"]> {
  for (let attempt = 1; ; attempt++) {
    const result = await mcp.callTool({ name, arguments: args });
    if (!result.isError) return result.structuredContent as Schemas["Payment"];
    const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("");
    const { code, detail }: Pick<Schemas["Problem"], "code" | "detail"> = JSON.parse(text);
    if (code !== "unavailable" || attempt === 10) throw new Error(`${code}: ${detail}`);
    await sleep(1000);
  }
}

// The ID comes from the invoice, so an agent that crashes and starts again arrives at the same one.
const intent: Schemas["IntentInput"] = {
  intent_id: `nord-invoice-${invoice}`,
  payee: "nord",
  amount,
  currency: "EUR",
  reference: invoice,
  metadata: { project: "kitchen" },
};
let payment = await call("propose_payment", intent);
for (let looks = 0; looks < 30 && ["authorized", "processing"].includes(payment.status); looks++) {
  payment = await call("get_payment", { intent_id: intent.intent_id });
}
console.log(`${payment.intent_id}: ${payment.status}. ${payment.next_step}`);
await mcp.close();
