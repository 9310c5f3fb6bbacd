import { idSchema } from "../../base/fields.ts";
import { LINKS_ARE_OFF, type LinkView, linkDaysSchema, linkIdSchema } from "../../contract/routes/links.ts";
import { describeLinked, formatTime } from "../../present/words.ts";
import { option, wholeNumber } from "../arguments.ts";
import { connect } from "../connect.ts";
import type { GlobalOptions } from "../options.ts";
import { print, printTable, show } from "../output.ts";

export async function link(options: GlobalOptions & { consumer?: string; days?: string }, id: string): Promise<void> {
  const consumer = option("--consumer", idSchema.optional(), options.consumer);
  const days = option("--days", wholeNumber(1).pipe(linkDaysSchema).optional(), options.days);
  show(options, await connect(options).call("link", { params: { id }, body: { consumer, days } }), (made) => {
    print(
      `Link ${made.id} shows ${describeLinked(consumer)} until ${formatTime(made.expiresAt)}, to whoever has this address:`,
    );
    print(made.url, "bold");
    print("The address is not shown again.");
  });
}

export async function links(options: GlobalOptions, id: string): Promise<void> {
  const items: LinkView[] = [];
  let enabled = true;
  for await (const page of connect(options).pages("listLinks", { params: { id } })) {
    items.push(...page.items);
    enabled = page.enabled;
  }
  show(options, { items, enabled }, () => {
    const rows = items.map(({ id, consumer, createdAt, expiresAt, by }) => [
      id,
      describeLinked(consumer),
      formatTime(createdAt),
      formatTime(expiresAt),
      by,
    ]);
    printTable(["Link", "Shows", "Made", "Expires", "By"], rows, "There are no links.");
    if (!enabled) print(LINKS_ARE_OFF, "yellow");
  });
}

export async function unlink(options: GlobalOptions, id: string, given: string): Promise<void> {
  // The id is checked here, or an address that was given in its place would travel, with its secret, in a URL.
  const link = option("link", linkIdSchema, given);
  show(options, await connect(options).call("unlink", { params: { id, link } }), () => print(`Revoked link ${link}.`));
}
