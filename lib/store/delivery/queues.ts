import * as z from "zod";
import { queuesSchema } from "../../contract/status.ts";
import type { Database } from "../dynamo/database.ts";
import { jsonText } from "../dynamo/items.ts";
import { keys } from "../dynamo/keys.ts";

// The API cannot reach the broker, so the sweep stores what it last saw of our queues for the API to read.

type Queues = z.output<typeof queuesSchema>;

export async function readQueues(db: Database): Promise<Queues | undefined> {
  return (await db.read(keys.queues(), z.object({ queues: jsonText(queuesSchema) })))?.queues;
}

export async function saveQueues(db: Database, queues: Queues): Promise<void> {
  await db.write([{ at: keys.queues(), put: { queues: JSON.stringify(queues) } }]);
}
