import type { Match } from "../../contract/search.ts";
import { type Consumer, passesFilter } from "../../model/catalog/license.ts";
import type { LicenseView } from "../../model/commit/view.ts";
import type { Core } from "../core.ts";
import { mapLicenses, type PageOfMany } from "./lists.ts";

/** Tokens have no index, so a search asks each license in turn. */
const PAGE_LICENSES = 200;

/** Finds the consumers that a client, a token, or a part of a license's name or id stands for. */
export async function search(core: Core, text: string, cursor: string | undefined): Promise<PageOfMany<Match>> {
  const page = await mapLicenses(core, { cursor, size: PAGE_LICENSES }, (id) =>
    core.ledger.inspect(id, (view) => matchesIn(view, text)),
  );
  return { ...page, items: page.items.flat() };
}

function matchesIn(view: LicenseView, text: string): Match[] {
  const { license, head, state } = view;
  const { id, name, timezone } = license;
  const all = [...license.consumers.values()];
  const matches = (consumers: Consumer[], own: Partial<Match> = {}): Match[] =>
    consumers.flatMap(
      ({
        id: consumer,
        clientList: {
          clients: [client],
        },
      }) => (client === undefined ? [] : { license: id, name, timezone, consumer, client, ...own }),
    );

  const ofClient = license.consumerOfClient.get(text);
  if (ofClient) return matches([ofClient], { client: text });
  const latest = view.consumerOf({ token: text });
  const holders = all.filter((consumer) => consumer.id === latest || consumer.masterTokens.has(text));
  if (holders.length > 0) return matches(holders, { token: text });
  // A token can be blocked by hand before it has made a call, and then its consumer is not known.
  if (head.blocks !== 0 && state.blockRecord({ license: id, token: text })?.block) return matches(all, { token: text });
  const isNamed = passesFilter(license, { name: text }) || id.toLowerCase().includes(text.toLowerCase());
  return isNamed ? matches(all) : [];
}
