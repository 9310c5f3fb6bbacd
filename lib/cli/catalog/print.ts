import { Temporal } from "temporal-polyfill";
import { entryOf, groupBy } from "../../base/collections.ts";
import { someOf } from "../../base/refusal.ts";
import type { Edited } from "../../contract/license-changes.ts";
import { cutShortPeriods, type Period } from "../../model/balance/periods.ts";
import type { License } from "../../model/catalog/license.ts";
import { describeSelector } from "../../model/catalog/rules.ts";
import { LICENSE_ADDED } from "../../model/edits/diff.ts";
import { blockInBrief, describeUnassigned, formatTime, pluralize, scopeInLicense } from "../../present/words.ts";
import { print } from "../output.ts";

// What `validate` and `apply` print.

export const MOST_LICENSES_NAMED = 10;
const MOST_OMITTED_NAMED = 100;
const MOST_METERS_NAMED = 3;
const MOST_CLIENTS_NAMED = 10;

export interface Note {
  license: string;
  note: string;
}

/** Warns of settings that are valid, but may not do what their author meant. */
export function notesOn(licenses: License[]): Note[] {
  return licenses.flatMap((license) =>
    [...zeroMaxNotes(license), ...concurrentNotes(license), ...cutShortPeriods(license).map(describeCutShort)].map(
      (note) => ({
        license: license.id,
        note,
      }),
    ),
  );
}

/** A `max` of 0 looks like a ban, but it only measures usage. */
function zeroMaxNotes({ rules }: License): string[] {
  const places = [...rules.values()].flatMap(({ selector, limits }) =>
    limits
      .flatMap(({ max }) => [...max].filter(([, most]) => most === 0n))
      .map(([meter]) => `${meter} for ${describeSelector(selector)}`),
  );
  if (places.length === 0) return [];
  return [
    `a \`max\` of 0 only counts, and limits nothing (${someOf([...new Set(places)], MOST_METERS_NAMED)}). ` +
      "To forbid a nexus or a group, use `deny: true`.",
  ];
}

/** A `concurrent` limit has no effect if the gateway makes no reservations. */
function concurrentNotes({ rules }: License): string[] {
  const places = [...rules.values()]
    .filter(({ limits }) => limits.some(({ isConcurrent }) => isConcurrent))
    .map(({ selector }) => `for ${describeSelector(selector)}`);
  if (places.length === 0) return [];
  return [
    `a \`concurrent\` limit raises no block, and binds only calls that are reserved (${someOf(places, MOST_METERS_NAMED)}).`,
  ];
}

function describeCutShort({ id, from, until, quota }: Period): string {
  const length = Temporal.Duration.from({ milliseconds: until - from }).round({ largestUnit: "day" });
  const units = (["day", "hour", "minute", "second", "millisecond"] as const).filter((unit) => length[`${unit}s`] > 0);
  const inWords = units.map((unit) => pluralize(length[`${unit}s`], unit)).join(" ");
  return `\`until\` cuts period ${id} short, to ${inWords}.${quota.aToken === undefined ? "" : " It has its whole allowance."}`;
}

function nameLicenses(ids: string[]): string {
  return ids.length > 1 ? `${pluralize(ids.length, "license")} (${someOf(ids, MOST_LICENSES_NAMED)})` : ids.join();
}

export function printNotes(notes: Note[]): void {
  for (const [note, sharers] of groupBy(notes, ({ note }) => note)) {
    print(`${nameLicenses(sharers.map(({ license }) => license))}: ${note}`, "yellow");
  }
}

export function describeGap({ from, until }: Edited["gaps"][number]): string {
  return `gap: no quota from ${formatTime(from)} until ${formatTime(until)}`;
}

/** Prints once each change that several licenses share, and then each license's own changes and their effects. */
export function printEdits(results: Edited[], licenses: License[], dryRun: boolean): void {
  const shared = printSharedChanges(results);
  const stillListed = new Set(licenses.flatMap((license) => license.clientList.clients));
  for (const result of results) {
    const own = result.changes.filter((change) => !shared.has(change));
    const dropped = result.removedClients.filter((client) => !stillListed.has(client));
    const lines = [...own.map((change): Line => [change]), ...effectsOf(result, dryRun)];
    if (dropped.length > 0) lines.push([describeDropped(dropped, dryRun), "yellow"]);
    if (lines.length === 0 && results.length > 1) continue;
    const count = result.changes.length === 0 ? "no change" : pluralize(result.changes.length, "change");
    const above = result.changes.length - own.length;
    print(`${result.id}: ${count}${above > 0 ? `, ${above} of them above` : ""}`, "bold");
    for (const [line, colour] of lines) print(`  ${line}`, colour);
  }
}

/** Returns the changes that it printed, so that they are not repeated under each license. */
function printSharedChanges(results: Edited[]): Set<string> {
  const sharersOf = new Map<string, string[]>();
  for (const { id, changes } of results) {
    for (const change of new Set(changes)) entryOf(sharersOf, change, () => []).push(id);
  }
  const shared = [...sharersOf].filter(([, ids]) => ids.length > 1).map(([change, ids]) => ({ change, ids }));
  for (const changes of groupBy(shared, ({ ids }) => JSON.stringify(ids)).values()) {
    print(`${nameLicenses(changes[0]?.ids ?? [])}:`, "bold");
    for (const { change } of changes) print(`  ${change}`);
  }
  return new Set(shared.map(({ change }) => change));
}

type Line = [text: string, colour?: "red" | "green" | "yellow"];

function* effectsOf({ raised, changed, lifted, gaps, unassigned, complete }: Edited, dryRun: boolean): Generator<Line> {
  const lists = [
    [raised, dryRun ? "would raise" : "raised", "red"],
    [changed, dryRun ? "would change" : "changed", "yellow"],
    [lifted, dryRun ? "would lift" : "lifted", "green"],
  ] as const;
  for (const [{ count, blocks }, verb, colour] of lists) {
    for (const block of blocks) yield [`${verb}: ${scopeInLicense(block.scope)} (${blockInBrief(block)})`, colour];
    if (count > blocks.length) yield [`${verb}: ${pluralize(count - blocks.length, "more block")}`, colour];
  }
  if (!complete) yield ["There was no time to look at every scope, so there may be more.", "yellow"];
  for (const gap of gaps) yield [describeGap(gap), "yellow"];
  for (const usage of unassigned) yield [`${describeUnassigned(usage)}, which no one quota spans`, "yellow"];
}

/** Warns that a client in no license is no longer limited. An operator may expect its removal to shut it out. */
function describeDropped(clients: string[], dryRun: boolean): string {
  const names = someOf(clients, MOST_CLIENTS_NAMED);
  const will = dryRun ? "would" : "will";
  return (
    `in no license: ${names}. Gate ${will} now allow every call of such a client, and its usage ${will} be parked. ` +
    "To shut a client out, keep it in a consumer and use `quota block`."
  );
}

export interface Summary {
  /** The first three fields count licenses. */
  added: number;
  changed: number;
  unchanged: number;
  /** The last three count blocks. */
  raised: number;
  lifted: number;
  blocksChanged: number;
}

export function summaryOf(results: Edited[]): Summary {
  const added = results.filter(({ changes }) => changes.includes(LICENSE_ADDED)).length;
  const unchanged = results.filter(({ changes }) => changes.length === 0).length;
  const blocks = (list: "raised" | "changed" | "lifted"): number =>
    results.reduce((sum, result) => sum + result[list].count, 0);
  return {
    added,
    changed: results.length - added - unchanged,
    unchanged,
    raised: blocks("raised"),
    lifted: blocks("lifted"),
    blocksChanged: blocks("changed"),
  };
}

export function printSummary(
  { added, changed, unchanged, raised, lifted, blocksChanged }: Summary,
  omitted: string[],
  dryRun: boolean,
): void {
  if (omitted.length > 0) {
    print(`Stored, but not in this catalog, and left alone: ${someOf(omitted, MOST_OMITTED_NAMED)}`, "yellow");
  }
  const licenses = `${pluralize(added + changed + unchanged, "license")}: ${added} added, ${changed} changed, ${unchanged} unchanged.`;
  const blocks = `${pluralize(raised, "block")} raised, ${blocksChanged > 0 ? `${blocksChanged} changed, ` : ""}${lifted} lifted.`;
  print(`${licenses} ${blocks}${dryRun ? " This was a dry run: nothing was changed." : ""}`, "bold");
}
