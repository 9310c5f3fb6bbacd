import { type Endpoint, endpointSchema } from "../../model/webhooks/endpoint.ts";
import { IS_NEW } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { readItem } from "../dynamo/items.ts";
import { keys, ranges } from "../dynamo/keys.ts";
import { tryParse, UnreadableState } from "../faults.ts";

// Endpoints are in the ledger table, so that their secrets are not in the stream.

/** A damaged endpoint is left out, because it must stop neither counting nor the other endpoints. */
export async function readEndpoints(db: Database, onDamaged?: (fault: UnreadableState) => void): Promise<Endpoint[]> {
  const endpoints: Endpoint[] = [];
  for await (const item of db.itemsOf(ranges.endpoints())) {
    const endpoint = tryParse(() => readItem(endpointSchema, item));
    if (endpoint instanceof UnreadableState) onDamaged?.(endpoint);
    else endpoints.push(endpoint);
  }
  return endpoints;
}

export function readEndpoint(db: Database, id: string): Promise<Endpoint | undefined> {
  return db.read(keys.endpoint(id), endpointSchema);
}

/** Returns false if the id is taken. */
export function createEndpoint(db: Database, endpoint: Endpoint): Promise<boolean> {
  return db.tryWrite({ at: keys.endpoint(endpoint.id), put: endpoint, when: IS_NEW });
}

/** Returns false if the endpoint has been removed since it was read. */
export function changeEndpoint(db: Database, { id, queue }: Endpoint, set: Partial<Endpoint>): Promise<boolean> {
  return db.tryWrite({ at: keys.endpoint(id), edit: { set }, when: ["queue", queue] });
}

/** Deletes an endpoint, even a damaged one. Returns the name of its queue, or undefined if there was no endpoint. */
export async function deleteEndpoint(db: Database, id: string): Promise<string | undefined> {
  const item = await db.writeOnce({ at: keys.endpoint(id), delete: true });
  return item && String(item.queue);
}
