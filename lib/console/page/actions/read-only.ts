import { connection } from "../data/connection.ts";

// AWS reveals a read-only policy only by refusing a change. The page remembers such a refusal by storing the current
// secret under this key, so that it is forgotten when `quota console` restarts with a new secret.
const KEY = "read-only under the secret";

export function isKnownReadOnly(): boolean {
  return localStorage.getItem(KEY) === connection.authorization();
}

export function noteReadOnly(isReadOnly: boolean): void {
  if (isReadOnly) localStorage.setItem(KEY, connection.authorization());
  else localStorage.removeItem(KEY);
}
