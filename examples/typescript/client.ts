// A typed client of Paylatch's HTTP API. `npm run build` generates paylatch.ts from your gateway.

import { setTimeout as sleep } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./paylatch.js";

export type Schemas = components["schemas"];

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`Set ${name}.`);
  return value;
}

export function connect(token: string) {
  return createClient<paths>({
    baseUrl: setting("PAYLATCH_URL"),
    headers: { Authorization: `Bearer ${token}` },
    // Writes the filter `metadata` as `metadata.KEY=VALUE`.
    querySerializer: { object: { style: "form", explode: true } },
    fetch: withRetries,
  });
}

/** After a 503 the outcome is not known, and the same request is the safe one to send. */
async function withRetries(request: Request): Promise<Response> {
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(request.clone());
    if (response.status !== 503 || attempt === 10) return response;
    await response.body?.cancel();
    await sleep(1000);
  }
}

/** The answer's body, or else its problem as an exception. */
export async function ok<Body>(
  call: Promise<{ data?: Body; error?: Schemas["Problem"]; response: Response }>,
): Promise<Body> {
  const { data, error, response } = await call;
  if (data !== undefined) return data;
  throw new Error(error?.code ? `${error.code}: ${error.detail}` : `HTTP ${response.status}`);
}
