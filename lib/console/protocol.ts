// What the console's server and its page agree on.

/** The page calls the API's routes under this path. */
export const API_PREFIX = "/api";

/** The secret comes in the address's fragment, which a browser sends to no server, under this name. */
export const SECRET_NAME = "secret";

/** The `code` of each problem that the console's server makes itself. */
export type ConsoleProblem =
  "wrong-secret" | "foreign-origin" | "not-passed-on" | "credentials" | "read-only" | "unreachable";
