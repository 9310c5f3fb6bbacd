import { readSecret } from "./secret.ts";

// AWS tells of a read-only policy only by refusing a change. That is remembered until the console is started anew.

const KEY = "read-only under the secret";

export function isKnownReadOnly(): boolean {
  return localStorage.getItem(KEY) === readSecret();
}

export function noteReadOnly(isReadOnly: boolean): void {
  if (isReadOnly) localStorage.setItem(KEY, readSecret());
  else localStorage.removeItem(KEY);
}
