import type { Budget } from "../../base/clock.ts";
import { groupBy } from "../../base/collections.ts";
import type { License } from "../../model/catalog/license.ts";
import { withoutClients } from "../../model/catalog/moves.ts";
import { WHOLE_LICENSE } from "../../model/commit/state.ts";
import type { Survey } from "../../store/license/clients.ts";
import type { Core } from "../core.ts";
import { runReview } from "../enforce/reviews.ts";
import { type Switch, type SwitchOptions, switchTo } from "./switch.ts";

/** A transaction holds 100 items, and each of the two licenses' commits takes a dozen at most. */
const CLIENTS_PER_STEP = 70;

/**
 * Switches a license to a definition that takes clients from others, in steps that each leave every client in one
 * license. Returns the definition that time allowed it to reach, or undefined if another edit came in between.
 */
export async function switchTaking(
  core: Core,
  whole: Switch,
  taken: Survey["taken"],
  options: SwitchOptions & { budget: Budget },
): Promise<License | undefined> {
  if (taken.length === 0) return (await switchTo(core, whole, undefined, options)) && whole.license;
  const awaited = new Set(taken.map(({ client }) => client));
  let step = whole;
  for (const [giver, claims] of groupBy(taken, ({ license }) => license)) {
    while (claims.length > 0) {
      const clients = claims.splice(0, CLIENTS_PER_STEP).map(({ client }) => client);
      const { head, license: previous } = await core.catalogs.current(giver);
      if (!previous || !clients.every((client) => previous.consumerOfClient.has(client))) return undefined;
      const giving = { license: withoutClients(previous, new Set(clients)), previous, head, notes: [], clients };
      for (const client of clients) awaited.delete(client);
      const license = withoutClients(whole.license, awaited);
      const reached = await switchTo(core, { ...step, license }, giving, options);
      if (!reached) return undefined;
      if (options.budget() <= 0) return license;
      step = { license, previous: license, head: reached, notes: [] };
    }
    // Its blocks still list the clients that have left.
    await runReview(core, giver, WHOLE_LICENSE, { budget: options.budget });
  }
  return whole.license;
}
