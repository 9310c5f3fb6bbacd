import { ApiClient, ApiError } from "../../../contract/client.ts";
import { API_PREFIX } from "../../protocol.ts";
import { readSecret } from "./secret.ts";

export class ConsoleGone extends Error {}

/** The API, by way of the console's server. Its calls end with the signal. */
export function openApi(signal?: AbortSignal): ApiClient {
  return new ApiClient((path, init) => {
    const headers = { ...init.headers, authorization: `Bearer ${readSecret()}` };
    return fetch(API_PREFIX + path, { ...init, headers, signal }).catch((cause: unknown) => {
      throw new ConsoleGone("The console's server on this machine gave no answer.", { cause });
    });
  });
}

export function codeOf(error: unknown): string | undefined {
  return error instanceof ApiError ? error.problem.code : undefined;
}

/** Whether the request was understood and turned down, so that nothing has changed. */
export function isRefusal(error: unknown): boolean {
  return error instanceof ApiError && error.problem.status >= 400 && error.problem.status < 500;
}
