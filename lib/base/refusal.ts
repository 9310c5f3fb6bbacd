/** Each reason to refuse a request, with its HTTP status. */
export const REFUSAL_STATUS = {
  "invalid-request": 400,
  "invalid-catalog": 400,
  "signed-out": 401,
  "invalid-link": 401,
  "no-group": 403,
  forbidden: 403,
  "not-found": 404,
  "unknown-client": 404,
  "client-claimed": 409,
  "not-deletable": 409,
  "being-deleted": 409,
  "adjustment-conflict": 409,
  "would-shorten": 409,
  "links-off": 409,
  "block-changed": 412,
  "license-exists": 412,
  "stale-etag": 412,
  "too-large": 413,
  "grant-conflict": 409,
  "negative-total": 422,
  "too-many-requests": 429,
  "sign-in-down": 503,
};
export type RefusalCode = keyof typeof REFUSAL_STATUS;

export interface Fault {
  path: (string | number)[];
  message: string;
}

/** A request that we understood and will not carry out. Nothing has changed. */
export class Refusal extends Error {
  constructor(
    readonly code: RefusalCode,
    message: string,
    readonly faults: Fault[] = [],
  ) {
    super(message);
  }
}

export function describeFault({ path, message }: Fault): string {
  const place = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`)).join("");
  return place ? `${place.replace(/^\./, "")}: ${message}` : message;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || error.name : String(error);
}

/** Lists the first `most` names for a message, as in "a, b and 3 more". */
export function someOf(names: string[], most: number): string {
  const more = names.length > most ? ` and ${names.length - most} more` : "";
  return names.length > 0 ? names.slice(0, most).join(", ") + more : "none";
}

/** There are no AWS credentials to sign with: none were found, or they have expired and cannot be renewed. */
export class MissingCredentials extends Error {}

export function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}
