import { SECRET_NAME } from "../../protocol.ts";

// The secret is kept in local storage, so that a reload or a new tab has it. A cookie would also go to every other
// port of this machine.

export function readSecret(): string {
  return localStorage.getItem(SECRET_NAME) ?? "";
}

/** Moves a secret out of the address, now and whenever another is pasted, so that the address can be shared. */
export function watchForSecret(onChange: () => void): void {
  const takeFromAddress = (): void => {
    const secret = new URLSearchParams(location.hash.slice(1)).get(SECRET_NAME);
    if (secret === null) return;
    // Whatever else was pasted with it could not go in a header.
    localStorage.setItem(SECRET_NAME, secret.replace(/[^\w-]/g, ""));
    history.replaceState(null, "", location.pathname + location.search);
    onChange();
  };
  takeFromAddress();
  addEventListener("hashchange", takeFromAddress);
  addEventListener("storage", ({ key }) => key === SECRET_NAME && onChange());
}
