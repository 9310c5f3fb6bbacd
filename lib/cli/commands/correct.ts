import Big from "big.js";
import { parseAmount } from "../../base/amount.ts";
import { compareUtf8, entryOf } from "../../base/collections.ts";
import { digest } from "../../base/digest.ts";
import { idText } from "../../base/fields.ts";
import { type Corrected, correctionsSchema } from "../../contract/calls.ts";
import { outcomeOfRepeat } from "../../model/calls/correct.ts";
import { readFields } from "../../model/usage/event.ts";
import { amount, pluralize } from "../../present/words.ts";
import { option } from "../arguments.ts";
import { connect } from "../connect.ts";
import { type ConversionOptions, converted } from "../logs/convert.ts";
import { correctionLog } from "../logs/kinds.ts";
import { logContext, type RejectedRow, sendLog, timeOfRows } from "../logs/send.ts";
import { FINGERPRINT_DIGITS, UuidMap } from "../logs/uuids.ts";
import type { GlobalOptions } from "../options.ts";
import { print, printSome, printTable, show } from "../output.ts";

type CorrectOptions = GlobalOptions & ConversionOptions & { note: string; dryRun?: boolean; timeField?: string };
type Change = Corrected["changes"][number];

export async function correct(options: CorrectOptions, file: string): Promise<void> {
  const { dryRun = false, timeField } = options;
  const note = option("--note", correctionsSchema.shape.note, options.note);
  const api = connect(options);
  const totals = { corrected: 0, unchanged: 0 };
  const byPeriod = new Map<string, Change>();
  const amounts = new UuidMap();

  const kind = await converted(correctionLog(logContext(api, timeField)), options, timeOfRows(api, { timeField }));
  const rejected = await sendLog(file, kind, async (texts) => {
    const bad: RejectedRow[] = [];
    let pending = texts.flatMap((text, index) => {
      const outcome = outcomeIfRepeat(amounts, text);
      if (outcome === "unchanged") totals.unchanged++;
      else if (outcome) bad.push({ index, ...outcome });
      return outcome ? [] : { text, index };
    });
    while (pending.length > 0) {
      const sent = pending;
      const body = { note, rows: sent.map(({ text }) => text) };
      const answer = await api.call("correct", { params: { dryRun, timeField }, body });
      totals.corrected += answer.corrected;
      totals.unchanged += answer.unchanged;
      for (const change of answer.changes) addChange(byPeriod, change);
      for (const row of answer.rejected) bad.push({ ...row, index: sent[row.index]?.index ?? 0 });
      pending = answer.unfinished.flatMap((index) => sent[index] ?? []);
    }
    return bad.sort((a, b) => a.index - b.index);
  });

  const changes = [...byPeriod].sort(([a], [b]) => compareUtf8(a, b)).map(([, change]) => change);
  show(options, { dryRun, ...totals, rejected, changes }, () => {
    const corrected = `${pluralize(totals.corrected, "call")} ${dryRun ? "to correct" : "corrected"}`;
    print(
      `${corrected}, ${amount(String(totals.unchanged))} unchanged, ${pluralize(rejected.count, "bad row")}.`,
      "bold",
    );
    if (changes.length > 0) printSome(changes, printChanges);
    if (dryRun) print("This was a dry run: nothing was changed.");
  });
}

/** The service sees one batch at a time, so the uuids of earlier batches are remembered here. */
function outcomeIfRepeat(amounts: UuidMap, text: string): ReturnType<typeof outcomeOfRepeat> | undefined {
  const fields = readFields(Buffer.from(text));
  const uuid = idText(fields?.uuid);
  if (uuid === undefined) return undefined;
  const fingerprint = digest(String(parseAmount(fields?.aToken)), FINGERPRINT_DIGITS);
  const first = amounts.get(uuid);
  if (first !== undefined) return outcomeOfRepeat(first === fingerprint);
  amounts.add(uuid, fingerprint);
  return undefined;
}

function addChange(byPeriod: Map<string, Change>, { license, period, calls, before, after }: Change): void {
  const none = (): Change => ({ license, period, calls: 0, before: "0", after: "0" });
  const sum = entryOf(byPeriod, JSON.stringify([license, period]), none);
  sum.calls += calls;
  sum.before = new Big(sum.before).plus(before).toFixed();
  sum.after = new Big(sum.after).plus(after).toFixed();
}

function printChanges(changes: Change[]): void {
  const rows = changes.map(({ license, period, calls, before, after }) => [
    license,
    period,
    ...[String(calls), before, after, new Big(after).minus(before).toFixed()].map((each) => amount(each)),
  ]);
  printTable(["License", "Period", "Calls>", "Before>", "After>", "Difference>"], rows);
}
