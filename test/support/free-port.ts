import { once } from "node:events";
import { createServer } from "node:net";
import { listen } from "../../lib/base/listen.ts";

export async function freePort() {
  const probe = createServer();
  const { port } = new URL(await listen(probe, 0));
  await once(probe.close(), "close");
  return port;
}
