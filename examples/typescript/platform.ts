// A platform opens an account for a customer, and follows its payments by webhook until stopped.
//
//     PAYLATCH_URL=... PAYLATCH_OPERATOR_TOKEN=... node dist/platform.js ACCOUNT

import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { Webhook, WebhookVerificationError } from "standardwebhooks";
import { connect, ok, type Schemas, setting } from "./client.js";

const account = process.argv[2] ?? "studio";

// Keep the owner's token on your side. The agent gets only its own.
const operator = connect(setting("PAYLATCH_OPERATOR_TOKEN"));
const funding = [{ id: "main", rail: "sandbox", source: `${account}-main` }];
const opened = await ok(
  operator.POST("/v1/accounts", { body: { id: account, timezone: "Europe/Amsterdam", funding } }),
);
const owner = connect(opened.token);
await ok(
  owner.PUT("/v1/payees/{id}", {
    params: { path: { id: "nord" } },
    body: { name: "Nord Supplies", destinations: { sandbox: "DE89370400440532013000" } },
  }),
);
const policy = { currency: "EUR", per_payment: "150.00", daily: "500.00", payees: ["nord"] };
const agent = await ok(owner.POST("/v1/agents", { body: { id: "ops", policy } }));

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/notices`;
const { secret } = await ok(
  owner.PUT("/v1/webhooks/{id}", {
    params: { path: { id: "platform" } },
    body: { url, subjects: ["outcomes"] },
  }),
);

// A notice may come twice. Keep these IDs in your database, in the transaction that acts on one.
const handled = new Map<string, Promise<void>>();

server.on("request", async (request, response) => {
  try {
    await handleOnce(await verified(request));
    response.writeHead(204).end();
  } catch (error) {
    console.error(String(error));
    response.writeHead(error instanceof WebhookVerificationError ? 400 : 500).end();
  }
});
console.log(`Listening at ${url}. The agent's token is ${agent.token}`);

/** The signature covers the exact bytes, so nothing may parse the body first. */
async function verified(request: IncomingMessage): Promise<Schemas["Notice"]> {
  const headers = request.headers as Record<string, string>;
  return new Webhook(secret).verify(await buffer(request), headers) as Schemas["Notice"];
}

async function handleOnce(notice: Schemas["Notice"]): Promise<void> {
  if (!handled.has(notice.id)) handled.set(notice.id, handle(notice));
  try {
    await handled.get(notice.id);
  } catch (error) {
    handled.delete(notice.id); // Paylatch will send it again.
    throw error;
  }
}

async function handle(notice: Schemas["Notice"]): Promise<void> {
  switch (notice.type) {
    case "payment.settled":
      return report(notice.data.intent_id);
    case "payment.denied":
    case "payment.cancelled":
    case "payment.failed":
    case "payment.returned":
      console.log(`${notice.data.intent_id}: ${notice.type}, ${notice.data.reason}`);
  }
}

/** A notice may be late, so this reads how the payment stands now. */
async function report(intent_id: string): Promise<void> {
  const params = { path: { intent_id } };
  const payment = await ok(owner.GET("/v1/payments/{intent_id}", { params }));
  const receipt = await ok(owner.GET("/v1/payments/{intent_id}/receipt", { params }));
  const entry: Schemas["JournalEntry"] = JSON.parse(receipt.entries[0].line);
  const stated = entry.events.find((event) => event.type === "receipt_issued");
  const metadata = { "metadata.project": payment.metadata.project ?? "" };
  const project = await ok(
    owner.GET("/v1/payments", { params: { query: { status: "settled", metadata } } }),
  );

  console.log(
    `${intent_id}: ${payment.status}, ${payment.amount} ${payment.currency}.`,
    `Its receipt names ${stated?.provider_ref}.`,
    `Paid in its project: ${project.items.map((each) => each.intent_id).join(", ")}`,
  );
}
