import type { Budget } from "../../base/clock.ts";
import { groupBy } from "../../base/collections.ts";
import type { License } from "../../model/catalog/license.ts";
import { withoutClients } from "../../model/catalog/moves.ts";
import { WHOLE_LICENSE } from "../../model/commit/state.ts";
import type { Survey } from "../../store/license/clients.ts";
import type { Core } from "../core.ts";
import { runReview } from "../enforce/reviews.ts";
import { unlessUnreadable } from "../failures.ts";
import { type Giving, type Switch, type SwitchOptions, switchTo } from "./switch.ts";

/** A transaction holds 100 items, and each of the two licenses' commits takes a dozen at most. */
const CLIENTS_PER_STEP = 70;

/**
 * Switches a license to a definition that takes clients from others, in steps that each leave every client in one
 * license. Returns the definition that it reached before time ran out or another edit came in between, or undefined
 * if it has changed nothing.
 */
export async function switchTaking(
  core: Core,
  whole: Switch,
  taken: Survey["taken"],
  options: SwitchOptions & { budget: Budget },
): Promise<License | undefined> {
  if (taken.length === 0) return (await switchTo(core, whole, undefined, options)) && whole.license;
  const { budget } = options;
  const awaited = new Set(taken.map(({ client }) => client));
  let step = whole;
  let reached: License | undefined;
  for (const [giver, claims] of groupBy(taken, ({ license }) => license)) {
    while (claims.length > 0) {
      const clients = claims.splice(0, CLIENTS_PER_STEP).map(({ client }) => client);
      for (const client of clients) awaited.delete(client);
      const license = withoutClients(whole.license, awaited);
      const giving = await readGiving(core, giver, clients);
      const head = giving && (await switchTo(core, { ...step, license }, giving, options));
      if (!head) return reached;
      reached = license;
      if (budget() <= 0) return reached;
      step = { license, previous: license, head, notes: [] };
    }
    // Its blocks still list the clients that have left. They have moved, whatever becomes of that license now.
    await unlessUnreadable(core, giver, () => runReview(core, giver, WHOLE_LICENSE, { budget }));
  }
  return reached;
}

/** Undefined if the license no longer has all of these clients. */
async function readGiving({ catalogs }: Core, giver: string, clients: string[]): Promise<Giving | undefined> {
  const { head, license: previous } = await catalogs.current(giver);
  if (!previous || !clients.every((client) => previous.consumerOfClient.has(client))) return undefined;
  return { license: withoutClients(previous, new Set(clients)), previous, head, notes: [], clients };
}
