import { text } from "node:stream/consumers";
import { type WebhookView, webhookIdSchema, webhookRequestSchema } from "../../contract/webhooks.ts";
import { MESSAGE_TYPES } from "../../model/webhooks/message.ts";
import { labelPairs } from "../../present/naming.ts";
import { atLeast, formatTime } from "../../present/words.ts";
import { namedValues, option } from "../arguments.ts";
import { connect } from "../connect.ts";
import type { GlobalOptions } from "../options.ts";
import { print, printTable, show } from "../output.ts";

/** An id is checked here, or a URL that was given in its place would travel in the request's address. */
const paramsOf = (id: string): { id: string } => ({ id: option("id", webhookIdSchema, id) });

export async function add(
  options: GlobalOptions & { format: string; types?: string[]; label?: string[] },
  id: string,
  url: string,
): Promise<void> {
  const { shape } = webhookRequestSchema;
  const params = paramsOf(id);
  const types = options.types?.flatMap((list) => list.split(",")).filter((type) => type.trim());
  const body = {
    format: options.format,
    types: option("--types", shape.types, types),
    labels: namedValues("--label", options.label),
    url: (url === "-" ? await text(process.stdin) : url).trim(),
  };
  show(options, await connect(options).call("putWebhook", { params, body }), ({ host, format, secret }) => {
    print(secret ? `Added ${id}, to ${host}.` : `Changed ${id}, to ${host}. It keeps its secret and its backlog.`);
    if (secret && format === "standard") print(`Its signing secret, which is not shown again:  ${secret}`, "bold");
    print(`Try it:  quota webhook test ${id}`);
  });
}

export async function list(options: GlobalOptions): Promise<void> {
  const { items } = await connect(options).call("listWebhooks");
  show(options, { items }, () => printWebhooks(items));
}

export function printWebhooks(webhooks: WebhookView[]): void {
  const rows = webhooks.map(({ id, host, format, types, labels, undelivered, oldest }) => [
    id,
    host,
    format,
    types.length === MESSAGE_TYPES.length ? "all" : types.join(", "),
    labelPairs({ labels }).join(", ") || "-",
    atLeast(undelivered),
    formatTime(oldest),
  ]);
  printTable(
    ["Webhook", "Host", "Format", "Types", "Labels", "Undelivered>", "Oldest"],
    rows,
    "There are no webhooks.",
  );
  for (const { id, failingSince, undelivered, lastError } of webhooks) {
    if (!lastError || undelivered.count === 0) continue;
    const state = failingSince
      ? `has been failing since ${formatTime(failingSince)}`
      : `last failed at ${formatTime(lastError.at)}`;
    print(`Webhook ${id} ${state}. ${lastError.message}.`, "yellow");
  }
}

export async function test(options: GlobalOptions, id: string): Promise<void> {
  const result = await connect(options).call("testWebhook", { params: paramsOf(id) });
  show(options, result, ({ delivered, status, answer }) => {
    const outcome = status === null ? answer : `The endpoint answered ${status}${answer ? `: ${answer}` : "."}`;
    print(`${delivered ? "Delivered" : "Not delivered"}. ${outcome}`, delivered ? "green" : "red");
  });
  if (!result.delivered) process.exitCode = 1;
}

export async function remove(options: GlobalOptions, id: string): Promise<void> {
  const removed = await connect(options).call("deleteWebhook", { params: paramsOf(id) });
  show(options, removed, () => print(`Removed ${id}, with its backlog.`));
}
