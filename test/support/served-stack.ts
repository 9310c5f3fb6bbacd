import { randomUUID } from "node:crypto";
import { afterAll, vi } from "vitest";
import { listen } from "../../lib/base/network.ts";
import { devServer } from "../../lib/local/servers.ts";
import { createSteppedStack } from "../../lib/local/stepped.ts";
import { endpoint } from "./dynamo.ts";
import { runHere } from "./in-process.ts";
import { event, messages } from "./samples.ts";

/** One stack for all of a file's tests, with the command line pointed at it and on its clock. */
export async function servedStack(at: number, settings = {}) {
  const stack = await createSteppedStack(
    { endpoint, environment: { LOG_LEVEL: "SILENT", STAGE: randomUUID(), ...settings } },
    at,
  );
  const server = devServer(stack, async () => {});
  const url = await listen(server, 0);
  vi.setSystemTime(at);
  afterAll(async () => {
    server.close().closeAllConnections();
    await stack.close();
    vi.useRealTimers();
  });
  return {
    ...stack,
    url,
    put: (body) => stack.api.call("putLicense", { params: { id: body.id }, body }),
    async run(args) {
      const result = await runHere(url, args);
      await stack.settle();
      return result;
    },
    async send(...events) {
      await stack.ingest(messages(events.map(event)));
      await stack.settle();
    },
    async runTo(moment) {
      await stack.runTo(moment);
      vi.setSystemTime(stack.now());
    },
  };
}
