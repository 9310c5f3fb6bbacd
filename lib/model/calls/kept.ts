import * as z from "zod";
import { type Amount, formatAmount } from "../../base/amount.ts";
import { ownValue } from "../../base/collections.ts";
import { Refusal, someOf } from "../../base/refusal.ts";
import { iso } from "../../base/time.ts";
import type { License } from "../catalog/license.ts";
import { BUILT_IN_METERS } from "../catalog/meter.ts";
import type { LicenseView } from "../commit/view.ts";
import { dayAfter, metersKeptByDay } from "../usage/days.ts";
import type { CallDetails, CorrectionLine, KeptLine, UseLine } from "../usage/journal.ts";
import { TOKEN_COUNTS } from "./details.ts";

/** A call as its latest correction has left it, or an adjustment. */
export interface KeptUse extends UseLine {
  corrected?: CorrectionLine["corrected"];
}

export interface KeptCall extends KeptUse {
  call: CallDetails;
}

export const isCall = (use: KeptUse): use is KeptCall => use.call !== undefined;

/** Applies the corrections among these lines, which are in the order of their commits, to their calls. */
export function withCorrections(lines: KeptLine[]): KeptUse[] {
  const uses: KeptUse[] = lines.filter((line) => line.kind === "use");
  if (uses.length === lines.length) return uses;
  const places = new Map(uses.map(({ call }, index) => [call?.uuid, index]));
  for (const line of lines) {
    if (line.kind !== "correction") continue;
    const index = places.get(line.uuid) ?? -1;
    const use = uses[index];
    // A correction is stored later than its call, so it also expires later.
    if (!use || !isCall(use)) continue;
    const call = { ...use.call, fields: { ...use.call.fields, ...line.tokenCounts } };
    uses[index] = { ...use, call, amounts: line.amounts, corrected: line.corrected };
  }
  return uses;
}

export function keptField(call: CallDetails | undefined, name: string): string | undefined {
  return call?.fields && ownValue(call.fields, name);
}

/** A line's amount of the meter whose totals are stored under this name. */
export function amountOf({ amounts }: Pick<UseLine, "amounts">, storedName: string): Amount | undefined {
  return amounts.find(([name]) => name === storedName)?.[1];
}

/**
 * The first day whose calls are all kept, if the license has usage from before it. Calls from before `keptSince` have
 * expired.
 */
export function callsCompleteFrom({ head, license }: LicenseView, keptSince: number): string | undefined {
  const day = dayAfter(license, Math.max(keptSince, head.callsKeptAfter ?? keptSince));
  return head.daysKeptAfter !== undefined || (head.firstDay ?? day) < day ? day : undefined;
}

/** Refuses a field that calls do not keep. Otherwise a misspelt one would look like a field that no call has. */
export function checkKept({ id, keep }: License, parameter: string, fields: string[]): void {
  const other = fields.find((field) => !keep.includes(field) && !TOKEN_COUNTS.includes(field));
  if (other === undefined) return;
  const message = `license ${id} does not keep the field ${other}. Its \`keep\` lists ${someOf(keep, keep.length)}.`;
  throw new Refusal("invalid-request", `${parameter}: ${message}`);
}

const texts = z.record(z.string(), z.string());

export const callViewSchema = z
  .object({
    uuid: z.string(),
    timestamp: z.string().describe("The time at which it counted."),
    client: z.string(),
    consumer: z.string(),
    tokenId: z.string().nullable().describe("Null for no token, or a master token."),
    nexus: z.string().nullable(),
    aToken: z.string(),
    meters: texts.describe("The license's own meters, but for streaks and any that are newer than the call."),
    fields: texts,
    corrected: z
      .object({ was: z.string(), note: z.string(), by: z.string(), at: z.string() })
      .optional()
      .describe("The latest correction, with the `aToken` that it replaced."),
  })
  .meta({ id: "Call" });
export type CallView = z.output<typeof callViewSchema>;

/** The names in a call's `meters`. */
export function metersOfCalls(license: License): string[] {
  return metersKeptByDay(license).filter((name) => !BUILT_IN_METERS.includes(name));
}

/** Returns a function that shows a call by the meters that the license has now, as its reports do. */
export function callViewer(view: LicenseView): (call: KeptCall) => CallView {
  const meters = metersOfCalls(view.license).map((name) => ({
    name,
    storedName: view.tally.storedName(name),
    since: view.countedSince(name) ?? 0,
  }));
  return (kept) => {
    const { call, corrected } = kept;
    const amounts = meters.flatMap(({ name, storedName, since }) => {
      const amount = amountOf(kept, storedName);
      return amount === undefined && call.at < since ? [] : [[name, formatAmount(amount ?? 0n)]];
    });
    return {
      uuid: call.uuid,
      timestamp: iso(call.at),
      client: call.client,
      consumer: kept.consumer,
      tokenId: kept.token ?? null,
      nexus: kept.nexus ?? null,
      aToken: formatAmount(amountOf(kept, "aToken") ?? 0n),
      meters: Object.fromEntries(amounts),
      fields: call.fields ?? {},
      corrected: corrected && { ...corrected, at: iso(corrected.at) },
    };
  };
}
