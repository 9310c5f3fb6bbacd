import type { IncomingMessage } from "node:http";
import { BOUNDS } from "../base/bounds.ts";
import { fitsBytes } from "../base/fields.ts";
import { reserveSchema } from "../contract/reservations.ts";
import { BadRequest } from "./answers.ts";

// Reads the `x-quota-*` headers that both of the gate's modes take. A bad one throws a `BadRequest`.

export interface Identity {
  client: string;
  tokenId: string | undefined;
}

/** Who is calling, or undefined if the headers name no client. */
export function identityIn(request: IncomingMessage): Identity | undefined {
  const client = idIn(request, "x-quota-client");
  return client === undefined ? undefined : { client, tokenId: idIn(request, "x-quota-token") };
}

const FIELD_PREFIX = "x-quota-field-";
/** A field with one of these names is ignored, or it could replace the client, the token or the estimate. */
const OWN_FIELDS = new Set(Object.keys(reserveSchema.shape).map((name) => name.toLowerCase()));

/** The `x-quota-field-*` headers by their names in lower case, or undefined if there are none. */
export function fieldsIn(
  request: IncomingMessage,
  ignored?: Set<string>,
): Record<string, string | undefined> | undefined {
  let fields: Record<string, string | undefined> | undefined;
  for (const header in request.headers) {
    if (!header.startsWith(FIELD_PREFIX)) continue;
    const name = header.slice(FIELD_PREFIX.length);
    if (OWN_FIELDS.has(name) || ignored?.has(name)) continue;
    fields ??= {};
    fields[name] = textIn(request, header);
  }
  return fields;
}

const NOT_ASCII = /[\x80-\xff]/;

/** Node decodes a header as Latin-1, so its bytes are decoded again as UTF-8. An empty header counts as absent. */
export function textIn({ headers }: IncomingMessage, header: string): string | undefined {
  const value = headers[header];
  if (typeof value !== "string" || value === "") return undefined;
  return NOT_ASCII.test(value) ? Buffer.from(value, "latin1").toString() : value;
}

export function idIn(request: IncomingMessage, header: string): string | undefined {
  const id = textIn(request, header);
  if (id === undefined) return undefined;
  // Node joins repeated headers with a comma, which would make an id that no block names.
  if (id.includes(",") && request.headersDistinct[header]?.length !== 1) throw badHeader(header, "must be sent once");
  if (!fitsBytes(id, BOUNDS.idBytes)) throw badHeader(header, `must be at most ${BOUNDS.idBytes} bytes`);
  return id;
}

export function badHeader(header: string, fault: string): BadRequest {
  return new BadRequest("invalid_header", `${header}: ${fault}`);
}
