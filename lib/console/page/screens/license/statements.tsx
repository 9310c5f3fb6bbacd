import type { VNode } from "preact";
import { addressOf, PATHS } from "../../address.ts";
import { StatementsPanel } from "../../parts/statements.tsx";
import type { LicenseProps } from "./outlook.ts";

export function Statements({ outlook: { license } }: LicenseProps): VNode {
  const hint = (
    <>
      The latest first. <a href={addressOf(PATHS.reports, { view: "statements", license })}>Closing a month</a> issues
      them.
    </>
  );
  return (
    <StatementsPanel query={{ license }} fileName="statements.csv" hint={hint} empty="No period has been closed." />
  );
}
