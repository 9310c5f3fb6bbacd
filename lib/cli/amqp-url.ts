import * as z from "zod";
import { readSettings } from "../platform/settings.ts";

export function readAmqpUrl(): string {
  const AMQP_URL = z.url({ protocol: /^amqps?$/, error: "must be the broker's amqp:// or amqps:// URL" });
  return readSettings(z.object({ AMQP_URL })).AMQP_URL;
}
