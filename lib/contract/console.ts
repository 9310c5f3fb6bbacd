import * as z from "zod";

// What the console's servers and its pages agree on.

/** The stack serves the pages in this folder. `quota console` serves them at its root. */
export const HOSTED_FOLDER = "/console/";

// These are names within the folder.
export const API_NAME = "api";
export const CUSTOMER_PAGE_NAME = "usage";
export const SIGN_IN_NAME = "sign-in.json";

export const signInSchema = z.object({ issuer: z.string(), clientId: z.string() });

/**
 * The name of the secret in the address's fragment. The fragment is used because a browser never sends it to a server,
 * not even as a referrer.
 */
export const SECRET_NAME = "secret";

/** In the Authorization header, a link's secret follows this word. An ID token follows `Bearer`. */
export const LINK_SCHEME = "Link";

export function linkAddress(origin: string, secret: string): string {
  return `${origin}${HOSTED_FOLDER}${CUSTOMER_PAGE_NAME}#${SECRET_NAME}=${secret}`;
}

/** The `code` of each problem that `quota console` makes itself. */
export type ConsoleProblem =
  "wrong-secret" | "foreign-origin" | "not-passed-on" | "credentials" | "read-only" | "unreachable";
