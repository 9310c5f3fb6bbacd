import * as z from "zod";
import { createCore, type Platform } from "../service/core.ts";
import type { Fetch } from "../service/webhooks/post.ts";
import { sendWebhooks } from "../service/webhooks/sender.ts";
import { DELIVERY_MARGIN_MS } from "./deliver.ts";
import { budgetOf, type Handler, lambda } from "./lambda.ts";
import { lookAheadSchema } from "./sweep.ts";

/**
 * It runs on the sweep's schedule, and not on the table's stream: a stream serves only two readers without throttling
 * them, and a hanging endpoint would hold up the stream's next batch.
 */
export function webhooksHandler(platform: Platform, fetch: Fetch): Handler<void> {
  const core = createCore(platform);
  return lambda(core, z.object({ lookAheadMs: lookAheadSchema }), ({ lookAheadMs }, context) =>
    sendWebhooks({ core, fetch, until: core.clock.now() + lookAheadMs, budget: budgetOf(context, DELIVERY_MARGIN_MS) }),
  );
}
