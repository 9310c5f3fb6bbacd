import { messageOf } from "../../../base/refusal.ts";
import { ApiClient, ApiError } from "../../../contract/client.ts";
import { API_NAME, SECRET_NAME } from "../../../contract/console.ts";
import { FOLDER } from "../address.ts";

/** How a failure is put to the user. */
export interface Advice {
  title?: string;
  /** By default, the error's own message. */
  detail?: string;
  remedy?: string;
}

export interface Connection {
  /** The value of each call's Authorization header. */
  authorization(): string;
  /** How a sentence that begins with the other end names it, such as "The API". */
  serverName: string;
  /** The advice for each `code` of a problem, and for `NO_ANSWER`. */
  advice: Record<string, Advice>;
  /** The advice for any other failure. */
  otherwise?: Advice;
}

export const NO_ANSWER = "no-answer";

class NoAnswer extends Error {}

export let connection: Connection;

export function connect(given: Connection): void {
  connection = given;
}

/** A client that calls the API through the server of this page. Aborting `signal` cancels its calls. */
export function openApi(signal?: AbortSignal): ApiClient {
  return new ApiClient((path, init) => {
    const headers = { ...init.headers, authorization: connection.authorization() };
    return fetch(FOLDER + API_NAME + path, { ...init, headers, signal }).catch((cause: unknown) => {
      throw new NoAnswer("The server gave no answer.", { cause });
    });
  });
}

export function codeOf(error: unknown): string | undefined {
  if (error instanceof NoAnswer) return NO_ANSWER;
  return error instanceof ApiError ? error.problem.code : undefined;
}

/** Whether the request was understood and turned down, so that nothing has changed. */
export function isRefusal(error: unknown): boolean {
  return error instanceof ApiError && error.problem.status >= 400 && error.problem.status < 500;
}

export function adviceFor(error: unknown): Advice & { detail: string } {
  return { detail: messageOf(error), ...(connection.advice[codeOf(error) ?? ""] ?? connection.otherwise) };
}

/** The secret in the address's fragment, if it has one. */
export function secretInAddress(): string | undefined {
  // Stray characters that were pasted with the secret would make the Authorization header invalid.
  return new URLSearchParams(location.hash.slice(1)).get(SECRET_NAME)?.replace(/[^\w-]/g, "");
}
