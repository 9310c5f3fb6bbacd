import assert from "node:assert";
import * as z from "zod";
import { idSchema } from "../../base/fields.ts";
import { type Per, perId, perOfId, perShape, withKey } from "../catalog/key.ts";

export interface Scope {
  license: string;
  consumer?: string;
  token?: string;
  nexus?: string;
  group?: string;
  key?: Per & { value: string };
}

export const scopeSchema: z.ZodType<Scope> = z
  .strictObject({
    license: idSchema,
    consumer: idSchema.optional(),
    token: idSchema.optional(),
    nexus: idSchema.optional(),
    group: idSchema.optional(),
    key: z.strictObject({ ...perShape, value: z.string() }).optional(),
  })
  .refine((scope) => scope.consumer === undefined || scope.token === undefined, "has a consumer or a token, not both")
  .refine((scope) => scope.nexus === undefined || scope.group === undefined, "has a nexus or a group, not both")
  .meta({ id: "Scope" });

/**
 * One part of a key, such as `c3:bot`. The length makes escaping needless, and keeps one id from being another's
 * prefix.
 */
export function keyPart(tag: string, text: string | undefined): string {
  return text === undefined ? "" : `${tag}${text.length}:${text}`;
}

/**
 * The key of a scope's owner, which is its consumer, its token or else the license. It is unique within the license.
 */
export function ownerKey({ consumer, token }: Pick<Scope, "consumer" | "token">): string {
  return keyPart("c", consumer) || keyPart("t", token) || "L";
}

export const LICENSE_KEY = ownerKey({});
/** How the `ownerKey` of every consumer starts, and that of every token. */
export const [ANY_CONSUMER_KEY, ANY_TOKEN_KEY] = ["c", "t"];

/**
 * After an owner's key, this sorts after all of its keys and before the next owner's: each part starts with a letter.
 */
export const AFTER_OWNER = "~";

/**
 * A group's key is an empty `g` part and then a nexus part, so that the store packs groups into counters as it does
 * nexuses.
 */
export function groupPart(group: string | undefined): string {
  return group === undefined ? "" : keyPart("g", "") + keyPart("n", group);
}

/** Names a scope within its license. It starts with its owner's key. */
export function scopeKey(scope: Scope): string {
  const key = scope.key ? keyPart("k", perId(scope.key)) + keyPart("v", scope.key.value) : "";
  return ownerKey(scope) + keyPart("n", scope.nexus) + groupPart(scope.group) + key;
}

/** The parts of a key by their tags, in order. */
export function keyParts(key: string): Map<string, string> {
  const parts = new Map<string, string>();
  for (let at = key.startsWith("L") ? 1 : 0; at < key.length; ) {
    const start = key.indexOf(":", at) + 1;
    const end = start + Number(key.slice(at + 1, start - 1));
    if (!(end > at)) break;
    parts.set(key.charAt(at), key.slice(start, end));
    at = end;
  }
  return parts;
}

/** The `ownerKey` that a key starts with. */
export function ownerOfKey(key: string): string {
  if (key.startsWith("L")) return "L";
  const [first] = keyParts(key);
  return first ? keyPart(...first) : "L";
}

/** Splits off the nexus that a key ends with. The nexus is "" if the key ends with none. */
export function splitNexus(key: string): [rest: string, nexus: string] {
  const parts = keyParts(key);
  const nexus = parts.has("k") ? undefined : parts.get("n");
  return nexus === undefined ? [key, ""] : [key.slice(0, -keyPart("n", nexus).length), nexus];
}

/** The reverse of `scopeKey`. A key's `per` is taken from `pers`, and the result is undefined if it is not there. */
export function parseScopeKey(license: string, text: string, pers: Per[]): Scope | undefined {
  const parts = keyParts(text);
  const scope: Scope = { license };
  if (parts.has("c")) scope.consumer = parts.get("c");
  if (parts.has("t")) scope.token = parts.get("t");
  if (parts.has("n")) scope[parts.has("g") ? "group" : "nexus"] = parts.get("n");
  if (!parts.has("k")) return scope;
  const per = pers.find((candidate) => perId(candidate) === parts.get("k"));
  return per && withKey(scope, per, parts.get("v") ?? assert.fail("a key is stored with its value"));
}

/** The reverse of `scopeKey`, even for a key whose `per` has left the catalog. */
export function scopeOfKey(license: string, text: string): Scope {
  const id = keyParts(text).get("k");
  const pers = id === undefined ? [] : [perOfId(id)];
  return parseScopeKey(license, text, pers) ?? assert.fail("a key names its own `per`");
}

/**
 * The scopes that a call counts in: its license, consumer and token, each alone, with each group and with its nexus.
 */
export function scopesOf(
  license: string,
  consumer: string,
  token?: string,
  nexus?: string,
  groups: string[] = [],
): Scope[] {
  const owners: Scope[] = [{ license }, { license, consumer }];
  if (token !== undefined) owners.push({ license, token });
  if (nexus === undefined) return owners;
  return owners.flatMap((owner) => [owner, ...groups.map((group) => ({ ...owner, group })), { ...owner, nexus }]);
}

/**
 * Ranks a scope from wide to narrow, with 0 for the whole license. The owner counts most (license, consumer, token),
 * then the models (all, a group, one nexus), then whether it has a key.
 */
export function narrowness({ consumer, token, nexus, group, key }: Scope): number {
  const owner = token !== undefined ? 2 : consumer !== undefined ? 1 : 0;
  const models = nexus !== undefined ? 2 : group !== undefined ? 1 : 0;
  return owner * 6 + models * 2 + (key ? 1 : 0);
}

export function describeScope({ license, consumer, token, nexus, group, key }: Scope): string {
  const owner = token ? `token ${token}` : consumer ? `consumer ${consumer}` : `license ${license}`;
  const models = nexus ? ` on ${nexus}` : group ? ` on group ${group}` : "";
  return `${owner}${models}${key ? ` for ${key.field} ${JSON.stringify(key.value)}` : ""}`;
}
