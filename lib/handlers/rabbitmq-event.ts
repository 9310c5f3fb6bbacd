import * as z from "zod";
import { splitRows } from "../model/json.ts";
import type { Row } from "../service/counting.ts";

const messageSchema = z.object({ data: z.string().nullish(), redelivered: z.boolean().nullish() });

/** What Lambda hands us from Amazon MQ, less the properties that we do not read. */
export const rabbitMqEventSchema = z
  .object({ eventSource: z.literal("aws:rmq"), rmqMessagesByQueue: z.record(z.string(), z.array(messageSchema)) })
  .transform((event) => Object.values(event.rmqMessagesByQueue).flat());

export function* rowsOf(messages: z.output<typeof rabbitMqEventSchema>, arrivedAt: number): Generator<Row> {
  for (const { data } of messages) {
    for (const bytes of splitRows(Buffer.from(data ?? "", "base64"))) yield { bytes, arrivedAt };
  }
}
