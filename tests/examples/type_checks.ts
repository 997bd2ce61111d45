// Compiled beside the TypeScript example, and never run. It fails if a type is too loose or too strict.

import { connect, ok, type Schemas } from "./client.js";
import type { webhooks } from "./paylatch.js";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const is = <Expected>() => <Actual>(_: Actual, __: Same<Actual, Expected>) => {};

const api = connect("token");
const path = { id: "ops", intent_id: "a" };

// A request needs no field that has a default, and still needs the others.
const policy = { currency: "EUR", per_payment: "1" };
api.PUT("/v1/agents/{id}/policy", { params: { path }, body: { ...policy, risk: {} } });
api.PUT("/v1/webhooks/{id}", { params: { path }, body: { url: "https://example.com" } });
api.POST("/v1/tasks", { body: { id: "a", context: "b" } });
api.POST("/v1/fetch", { body: { intent_id: "a", url: "b", currency: "USDC", max_amount: "1" } });
// @ts-expect-error: `per_payment` is missing.
api.PUT("/v1/agents/{id}/policy", { params: { path }, body: { currency: "EUR" } });
// @ts-expect-error: an amount is a string.
api.POST("/v1/payments", { body: { intent_id: "a", currency: "EUR", amount: 1 } });

// What was read can be changed and put back.
const read = await ok(api.GET("/v1/agents/{id}/policy", { params: { path } }));
api.PUT("/v1/agents/{id}/policy", { params: { path }, body: { ...read, daily: "2" } });
is<number>()(read.approvals_required, true);

const { data: payee, error } = await api.GET("/v1/payees/{id}", { params: { path } });
if (error) is<string>()(error.code, true);
else is<string>()(payee.destinations.sepa, true);

const receipt = await ok(api.GET("/v1/payments/{intent_id}/receipt", { params: { path } }));
is<"paylatch-receipt/1" | "paylatch-receipt/2">()(receipt.format, true);

const entries = await ok(api.GET("/v1/payments/{intent_id}/entries", { params: { path } }));
for (const event of entries.items[0].events) {
  if (event.type !== "payment_proposed") continue;
  is<number>()(event.terms.amount_minor, true);
  is<boolean | undefined>()(event.terms.is_hold, true); // The journal leaves a default out.
}

type Post = webhooks["notice"]["post"];
declare const headers: Post["parameters"]["header"];
declare const notice: Post["requestBody"]["content"]["application/json"];
is<string>()(headers["webhook-signature"], true);
is<Schemas["Notice"]>()(notice, true);
if (notice.type === "approval.needed") is<string[]>()(notice.data.reasons, true);
if (notice.type === "payment.undelivered") is<string>()(notice.data.purchase.url, true);
if (notice.type === "case.opened" && notice.data.intent_id !== null) {
  is<string>()(notice.data.agent, true);
}
// @ts-expect-error: a payment that settled has no reason.
if (notice.type === "payment.settled") notice.data.reason;
