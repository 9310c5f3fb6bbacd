import ipaddr from "ipaddr.js";
import * as z from "zod";
import { BOUNDS } from "../../base/bounds.ts";
import { digest } from "../../base/digest.ts";
import { type Fields, fieldOf, fitsBytes, numberSchema, textSchema, valueText, wordSchema } from "../../base/fields.ts";
import { NO_TOKEN } from "../usage/event.ts";
import type { Scope } from "../usage/scope.ts";

/** A limit's `per`: the event's field that it keeps separate totals by, and how a value becomes a key. */
export interface Per {
  field: string;
  as: "text" | "address" | "pattern";
  ipv4PrefixBits?: number;
  ipv6PrefixBits?: number;
}

const prefixBits = (most: number): z.ZodType<number> => numberSchema(0, most).refine(Number.isInteger, "must be whole");

export const perShape = {
  field: textSchema(BOUNDS.nameBytes),
  as: wordSchema(["text", "address", "pattern"]).default("text"),
  ipv4PrefixBits: prefixBits(32).optional(),
  ipv6PrefixBits: prefixBits(128).optional(),
};

export const perSchema = z
  .strictObject(perShape)
  .refine(
    (per) => per.as === "address" || (per.ipv4PrefixBits ?? per.ipv6PrefixBits) === undefined,
    "prefix bits need `as: address`",
  );

const FAMILIES = ["ipv4", "ipv6"] as const;
type Family = (typeof FAMILIES)[number];

/** How many bits of an address make its key. By default all do. */
function bitsOf(per: Per, family: Family): number {
  return family === "ipv4" ? (per.ipv4PrefixBits ?? 32) : (per.ipv6PrefixBits ?? 128);
}

/** Identifies a `per`. Default prefix bits give the same id whether they are written or left out. */
export function perId(per: Per): string {
  const { field, as } = per;
  return as === "address" ? `${as}/${bitsOf(per, "ipv4")}/${bitsOf(per, "ipv6")}:${field}` : `${as}:${field}`;
}

/** The reverse of `perId`. */
export function perOfId(id: string): Per {
  const colon = id.indexOf(":");
  const [as, ipv4PrefixBits, ipv6PrefixBits] = id.slice(0, colon).split("/");
  return perSchema.parse({ field: id.slice(colon + 1), as, ipv4PrefixBits, ipv6PrefixBits });
}

export function withKey(scope: Scope, per: Per, value: string): Scope {
  return { ...scope, key: { ...per, value } };
}

/** The key that an event or a coming call falls under; "" if it has no usable value. */
export function keyValue(per: Per, fields: Fields): string {
  const value = fieldOf(fields, per.field);
  const text = valueText(per.as === "address" && Array.isArray(value) ? value.at(-1) : value);
  if (!text || (per.field === "tokenId" && text === NO_TOKEN)) return "";
  if (per.as === "address") return maskedAddress(text, per);
  if (per.as === "pattern") return digest(text.replace(LITERAL, "?"), 16);
  return fitsBytes(text, BOUNDS.idBytes) ? text : `sha256:${digest(text, 64)}`;
}

// Matches the quoted strings and numbers that `as: pattern` replaces with "?". A quote after a letter is an apostrophe,
// and digits after a letter are part of a name.
const LITERAL =
  /(?<![\p{L}\p{N}_])(?:'[^'\\]*(?:(?:\\.|'')[^'\\]*)*(?:'|\\?$)|"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$)|0x[\da-f]+|-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)/gisu;

const LONGEST_ADDRESS = 64;

function maskedAddress(list: string, per: Per): string {
  const last = list.slice(list.lastIndexOf(",") + 1).trim();
  if (last.length > LONGEST_ADDRESS) return "";
  const text = last.replace(/^\[(.*)\](:\d+)?$/, "$1").replace(/^([\d.]+):\d+$/, "$1");
  if (!ipaddr.IPv4.isValidFourPartDecimal(text) && !ipaddr.IPv6.isValid(text)) return "";
  const address = ipaddr.process(text);
  const family = address.kind();
  const mask = (family === "ipv4" ? ipaddr.IPv4 : ipaddr.IPv6).subnetMaskFromPrefixLength(bitsOf(per, family));
  const maskBytes = mask.toByteArray();
  return ipaddr.fromByteArray(address.toByteArray().map((byte, i) => byte & (maskBytes[i] ?? 0))).toString();
}

/**
 * Changing only the IPv6 prefix of a `per` must not reset the totals of IPv4 addresses, nor the reverse. So the
 * `family` whose prefix is unchanged goes on being stored under the earlier `per`, which is `keptAs`.
 */
export const keyLineageSchema = z.object({ perId: z.string(), family: z.enum(FAMILIES), keptAs: z.object(perShape) });
export type KeyLineage = z.output<typeof keyLineageSchema>;

function keptAs(lineages: KeyLineage[] | undefined, per: Per, family: Family): Per {
  return lineages?.find((each) => each.family === family && each.perId === perId(per))?.keptAs ?? per;
}

/** The `per` that a key's value is stored under. It is the limit's own, unless a `KeyLineage` names an earlier one. */
export function perOfValue(lineages: KeyLineage[] | undefined, per: Per, value: string): Per {
  return keptAs(lineages, per, value.includes(":") ? "ipv6" : "ipv4");
}

/** The scope of the key that an event or a coming call falls under. */
export function keyedScope(lineages: KeyLineage[] | undefined, scope: Scope, per: Per, fields: Fields): Scope {
  const value = keyValue(per, fields);
  return withKey(scope, perOfValue(lineages, per, value), value);
}

/** Whether a limit's `per` is the one that makes this key. */
export function makesKey(lineages: KeyLineage[] | undefined, per: Per, key: NonNullable<Scope["key"]>): boolean {
  return perId(perOfValue(lineages, per, key.value)) === perId(key);
}

/** The key lineages after an edit that turns a license's `pers` from `before` into `after`. */
export function followKeys(lineages: KeyLineage[], before: Per[], after: Per[]): KeyLineage[] {
  const addresses = (pers: Per[]): Per[] => pers.filter((per) => per.as === "address");
  return addresses(after).flatMap((per) =>
    FAMILIES.flatMap((family) => {
      const alike = addresses(before).filter(
        (old) => old.field === per.field && bitsOf(old, family) === bitsOf(per, family),
      );
      const predecessor = alike.find((old) => perId(old) === perId(per)) ?? alike[0] ?? per;
      const kept = keptAs(lineages, predecessor, family);
      return perId(kept) === perId(per) ? [] : [{ perId: perId(per), family, keptAs: kept }];
    }),
  );
}
