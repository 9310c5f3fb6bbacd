import { someOf } from "../../base/refusal.ts";
import type { ApiClient } from "../../contract/client.ts";
import type { Explanation } from "../../contract/explanation.ts";
import type { OverviewRow } from "../../contract/reports.ts";
import type { ScopeChoice, Usage } from "../../contract/usage.ts";
import { compileLicense, type License } from "../../model/catalog/license.ts";
import { describeSelector } from "../../model/catalog/rules.ts";
import { NO_QUOTA } from "../../model/catalog/schema.ts";
import type { HistoryView } from "../../model/commit/history.ts";
import { describeScope } from "../../model/usage/scope.ts";
import { describePauses, describeToken, verdictLines } from "../../present/explanation.ts";
import { tableNaming } from "../../present/naming.ts";
import { daysLeft, endsOrEnded, overviewRecords, roundedAverage, runsOutWithin } from "../../present/overview.ts";
import {
  amount,
  atLeast,
  balanceFacts,
  blockDetail,
  describeGroup,
  formatTime,
  historyLines,
  pluralize,
} from "../../present/words.ts";
import { type FilterOptions, filterOf, namedValues, option, wholeNumber } from "../arguments.ts";
import { connect } from "../connect.ts";
import { reportLeftOut } from "../failure.ts";
import { type GlobalOptions, WrongUsage } from "../options.ts";
import { print, printCsv, printJson, printTable, readAll, show, withProgress } from "../output.ts";
import { bar, LIMIT_COLUMNS, printQuotaUse, rowsPerLimit } from "../views.ts";

// Commands that show the state of a license or a call, and change nothing.

const LICENSE_COLUMNS = ["Quota", "Used>", "", "Left>", "A day>", "Runs out", "Blocks>", ""];

export async function licenses(
  options: GlobalOptions & FilterOptions & { csv?: boolean; runsOutWithin?: string },
): Promise<void> {
  const days = option("--runs-out-within", wholeNumber(0).optional(), options.runsOutWithin);
  const { items: all, unreadable } = await readAll(connect(options).pages("overview", { params: filterOf(options) }));
  const items =
    days === undefined ? all : all.filter((row) => runsOutWithin(row, days)).sort((a, b) => daysLeft(a) - daysLeft(b));
  if (options.csv) await printCsv(overviewRecords(items));
  else
    show(options, { items, unreadable }, () => {
      const whenEmpty = days === undefined ? "No licenses." : `No license runs out within ${pluralize(days, "day")}.`;
      const naming = tableNaming(items);
      const rows = items.map((row) => [row.license, ...naming.cellsOf(row), ...licenseCells(row)]);
      printTable(["License", ...naming.titles, ...LICENSE_COLUMNS], rows, whenEmpty);
    });
  reportLeftOut(unreadable);
}

function licenseCells(row: OverviewRow): string[] {
  const { enforcement, quota, left, dailyAverage, runsOutOn, endsOn, blocks, block } = row;
  const remarks = [
    block && `${block.action}, ${block.reason}`,
    enforcement !== "block" && `enforcement: ${enforcement}`,
    ...balanceFacts(quota),
  ];
  return [
    quota.id,
    amount(quota.used),
    bar(quota.used, quota.limit ?? "0"),
    amount(left ?? "-"),
    dailyAverage === null ? "-" : amount(roundedAverage(dailyAverage)),
    quota.exceeded ? "spent" : [endsOrEnded(row), runsOutOn ?? endsOn ?? "-"].filter(Boolean).join(" "),
    atLeast(blocks),
    remarks.filter(Boolean).join("; "),
  ];
}

export async function usage(options: GlobalOptions & ScopeChoice & { quota?: string }, id: string): Promise<void> {
  const choice = { only: options.only, search: options.search };
  const api = connect(options);
  const asked = await readUsage(api, id, options.quota, choice);
  const { quota, quotas, items } = asked;
  const lacksActiveQuota = options.quota === undefined && quota.id === NO_QUOTA && quotas.length > 0;
  if (options.json) return printJson({ quota, items });
  if (lacksActiveQuota) await printWithNoActiveQuota(api, id, asked, choice);
  else printUsage(id, asked, choice);
  printGroupsAndDenials(compileLicense(await api.call("getLicense", { params: { id } })));
}

const DENIALS_NAMED = 20;

/** A denied nexus or group has no usage, so the table of usage would never mention it. */
function printGroupsAndDenials({ groups, rules }: License): void {
  const denials = [...rules.values()]
    .filter(({ deny }) => deny)
    .map(({ selector }) => `(${describeSelector(selector)})`);
  if (groups.size > 0 || denials.length > 0) print();
  for (const [name, patterns] of groups) print(describeGroup(name, patterns));
  if (denials.length > 0) print(`Denied: ${someOf(denials, DENIALS_NAMED)}`, "red");
}

function readUsage(api: ApiClient, id: string, quota: string | undefined, choice: ScopeChoice): Promise<Usage> {
  return withProgress("Reading", async () => {
    const first = await api.call("usage", { params: { id, quota, ...choice } });
    // Later pages name the first page's quota, because the active quota may change between two requests.
    const params = { id, quota: first.quota.id, ...choice };
    let { items, next } = first;
    while (next !== null) {
      const page = await api.call("usage", { params, cursor: next });
      items = items.concat(page.items);
      next = page.next;
    }
    return { ...first, items, next };
  });
}

const hasEnded = ({ until }: { until: string | null }): boolean => until !== null && Date.parse(until) <= Date.now();

async function printWithNoActiveQuota(
  api: ApiClient,
  id: string,
  outsideQuotas: Usage,
  choice: ScopeChoice,
): Promise<void> {
  const last = outsideQuotas.quotas.findLast(hasEnded);
  const coming = outsideQuotas.quotas.find((quota) => !hasEnded(quota));
  const state = !coming ? "has ended" : last ? "is between quotas" : "has not begun";
  const facts = [
    last && `quota ${last.id} ended at ${formatTime(last.until)}`,
    coming && `quota ${coming.id} begins at ${formatTime(coming.from)}`,
  ];
  print(`License ${id} ${state}: ${facts.filter(Boolean).join(", and ")}.`, "yellow");
  if (last) {
    print();
    printUsage(id, await readUsage(api, id, last.id, choice), choice);
  }
  if (outsideQuotas.items.length > 0) {
    print();
    printUsage(id, outsideQuotas, choice);
  }
}

function printUsage(id: string, { quota, items }: Usage, { only, search }: ScopeChoice): void {
  printQuotaUse(id, quota);
  print();
  const meters = Object.keys(items[0]?.used ?? {});
  const rows = items.flatMap(({ scope, used, limits }) =>
    rowsPerLimit([describeScope(scope), ...meters.map((meter) => amount(used[meter] ?? "0"))], limits),
  );
  const whenEmpty = only || search ? "No such scope." : hasEnded(quota) ? "It had no usage." : "No usage yet.";
  printTable(["Scope", ...meters.map((meter) => `${meter}>`), ...LIMIT_COLUMNS], rows, whenEmpty);
}

export async function blocks(options: GlobalOptions & { license?: string }): Promise<void> {
  const params = { license: options.license };
  const { items, unreadable } = await readAll(connect(options).pages("listBlocksWithNotes", { params }));
  show(options, { items, unreadable }, () => {
    const rows = items.map((block) => {
      const { scope, action, reason, since, until } = block;
      return [
        scope.license,
        describeScope(scope),
        action,
        reason,
        blockDetail(block),
        formatTime(since),
        formatTime(until),
      ];
    });
    printTable(
      ["License", "Scope", "Action", "Reason", "", "Since", "Until"],
      rows,
      unreadable ? "No blocks that can be read." : "No blocks.",
    );
  });
  reportLeftOut(unreadable);
}

export async function history(options: GlobalOptions & { limit: string }, id: string): Promise<void> {
  const limit = option("--limit", wholeNumber(1), options.limit);
  let items: HistoryView[] = [];
  let more = false;
  for await (const page of connect(options).pages("history", { params: { id } })) {
    more = items.length + page.items.length > limit || page.next !== null;
    items = items.concat(page.items.slice(0, limit - items.length));
    if (items.length === limit) break;
  }
  show(options, { items, more }, () => {
    const rows = items.flatMap((entry) =>
      historyLines(entry).map((line, index) =>
        index === 0 ? [formatTime(entry.at), entry.by, entry.why, line] : ["", "", "", line],
      ),
    );
    printTable(["When", "By", "Why", "What"], rows, "Nothing has happened yet.");
    if (more) print("There is more: raise --limit.");
  });
}

export async function search(options: GlobalOptions, text: string): Promise<void> {
  const { items, unreadable } = await readAll(connect(options).pages("search", { params: { text } }));
  show(options, { items, unreadable }, () => {
    const rows = items.map(({ license, name = "", consumer, client, token = "" }) => [
      license,
      name,
      consumer,
      client,
      token,
    ]);
    printTable(["License", "Name", "Consumer", "Client", "Token"], rows, "Nothing matches.");
  });
  reportLeftOut(unreadable);
}

export async function check(
  options: GlobalOptions & { token?: string; nexus?: string; field?: string[] },
  client: string,
): Promise<void> {
  const fields = namedValues("--field", options.field);
  if (["client", "tokenId", "nexus"].some((name) => name in fields))
    throw new WrongUsage("--field: is for fields other than the client, token and nexus");
  const explanation = await connect(options).call("explain", {
    body: { client, tokenId: options.token, nexus: options.nexus, ...fields },
  });
  show(options, explanation, printExplanation);
  if (!explanation.verdict.allowed || explanation.inFlight) process.exitCode = 1;
}

const COLOURS = { good: "green", warning: "yellow", bad: "red" } as const;

function printExplanation(explanation: Explanation): void {
  const { license, quota, groups = {}, scopes, token } = explanation;
  for (const { text, tone } of verdictLines(explanation)) print(text, COLOURS[tone]);
  print();
  if (quota?.balance) {
    printQuotaUse(license, quota);
    print();
  }
  const rows = scopes.flatMap(({ scope, limits, block, middleware }) =>
    rowsPerLimit(
      [
        describeScope(scope),
        block ? `${block.action}, ${block.reason}` : "-",
        middleware === "nothing" ? "-" : middleware,
      ],
      limits,
    ),
  );
  printTable(["Scope", "Block", "Middleware", ...LIMIT_COLUMNS], rows);
  print();
  for (const [name, patterns] of Object.entries(groups)) print(describeGroup(name, patterns));
  if (token) print(`TMS: ${describeToken(token)}`);
  for (const pause of describePauses(explanation)) print(pause, "yellow");
}
