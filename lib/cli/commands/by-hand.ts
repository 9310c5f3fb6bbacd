import { signedSchema } from "../../base/amount.ts";
import { timeSchema } from "../../base/time.ts";
import { type ApiClient, ApiError } from "../../contract/client.ts";
import { describeInterval } from "../../model/blocks/block.ts";
import { withKey } from "../../model/catalog/key.ts";
import { compileLicense } from "../../model/catalog/license.ts";
import { describeScope, type Scope } from "../../model/usage/scope.ts";
import { caveatsOf, describeBlocking, describeUnblocking } from "../../present/words.ts";
import { nameAndValue, namedValues, option } from "../arguments.ts";
import { connect } from "../connect.ts";
import { type GlobalOptions, WrongUsage } from "../options.ts";
import { print, show } from "../output.ts";
import { printOutcome } from "../views.ts";

interface ScopeOptions extends GlobalOptions {
  consumer?: string;
  token?: string;
  nexus?: string;
  group?: string;
  key?: string;
}

const timeOption = timeSchema("UTC").optional();

async function scopeOf(
  api: ApiClient,
  license: string,
  { consumer, token, nexus, group, key }: ScopeOptions,
): Promise<Scope> {
  const scope = { license, consumer, token, nexus, group };
  if (key === undefined) return scope;
  const [field, value] = nameAndValue("--key", key);
  const { pers } = compileLicense(await api.call("getLicense", { params: { id: license } }));
  const [per, other] = pers.filter((each) => each.field === field);
  if (!per) throw new Error(`No limit of license ${license} is per ${field}.`);
  if (other) throw new Error(`License ${license} keys ${field} in several ways. Name one through the API.`);
  return withKey(scope, per, value);
}

interface BlockOptions extends ScopeOptions {
  note: string;
  message?: string;
  until?: string;
  shorten?: boolean;
}

export async function block(options: BlockOptions, license: string): Promise<void> {
  const { note, message, until, shorten = false } = options;
  option("--until", timeOption, until);
  const api = connect(options);
  const body = { scope: await scopeOf(api, license, options), note, message, until, shorten };
  const answer = await api.call("block", { body }).catch((error: unknown) => {
    if (error instanceof ApiError && error.problem.code === "would-shorten")
      error.message += " Add --shorten if you mean that.";
    throw error;
  });
  show(options, answer, () => printOutcome(describeBlocking(answer), caveatsOf(answer)));
}

export async function unblock(
  options: ScopeOptions & { note?: string; ifNote?: string },
  license: string,
): Promise<void> {
  const { note, ifNote } = options;
  const api = connect(options);
  const ifStill = ifNote === undefined ? undefined : { note: ifNote };
  const answer = await api.call("unblock", { body: { scope: await scopeOf(api, license, options), note, ifStill } });
  show(options, answer, () => printOutcome(describeUnblocking(answer), caveatsOf(answer)));
}

interface AdjustOptions extends ScopeOptions {
  id: string;
  note: string;
  timestamp?: string;
  meter?: string[];
  field?: string[];
}

export async function adjust(options: AdjustOptions, client: string, aToken?: string): Promise<void> {
  const { id, token: tokenId, nexus, note, timestamp } = options;
  const meters = options.meter && namedValues("--meter", options.meter);
  const fields = options.field && namedValues("--field", options.field);
  if (aToken === undefined && !meters) throw new WrongUsage("Give an amount of aToken, or --meter.");
  option("aToken", signedSchema.optional(), aToken);
  for (const [meter, amount] of Object.entries(meters ?? {})) option(`--meter ${meter}`, signedSchema, amount);
  option("--timestamp", timeOption, timestamp);
  const result = await connect(options).call("adjust", {
    body: { id, client, tokenId, nexus, aToken, meters, fields, note, timestamp },
  });
  show(options, result, ({ applied, stoppedAtZero }) => {
    print(applied ? `Applied ${id}.` : `${id} had been applied before. Nothing changed.`);
    for (const { scope, meter, interval } of stoppedAtZero) {
      const window = `${meter} per ${describeInterval(interval)} of ${describeScope(scope)}`;
      print(`Stopped at 0: ${window} held less than was taken off.`, "yellow");
    }
  });
}
