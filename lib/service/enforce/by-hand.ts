import { Refusal } from "../../base/refusal.ts";
import {
  blockByHand,
  type LiftRequest,
  type ManualOutcome,
  type ManualRequest,
  unblockByHand,
} from "../../model/blocks/manual.ts";
import { type Adjustment, applyAdjustment, isSameAdjustment, type StoppedWindow } from "../../model/usage/adjust.ts";
import type { Scope } from "../../model/usage/scope.ts";
import { TransientFault } from "../../store/faults.ts";
import { AlreadyCounted } from "../../store/license/ledger.ts";
import { readMarker } from "../../store/license/markers.ts";
import type { Core } from "../core.ts";
import { licenseOfClient } from "./check.ts";

export interface Adjusted {
  /** False if this adjustment had been applied before. */
  applied: boolean;
  stoppedAtZero: StoppedWindow[];
}

const APPLIED_BEFORE: Adjusted = { applied: false, stoppedAtZero: [] };

export async function adjust(core: Core, adjustment: Adjustment, by: string): Promise<Adjusted> {
  const { id, client } = adjustment;
  const wasApplied = async (): Promise<boolean> => {
    const [stored] = (await readMarker(core.db, "adjustment", id))?.fingerprints ?? [];
    if (stored === undefined) return false;
    if (isSameAdjustment(stored, adjustment)) return true;
    throw new Refusal("adjustment-conflict", `Adjustment ${id} was applied with another body.`);
  };
  if (await wasApplied()) return APPLIED_BEFORE;
  try {
    const { license } = await licenseOfClient(core, client);
    const stoppedAtZero = await core.ledger.update(license.id, { by, why: "adjustment" }, (draft) => {
      if (!draft.license.consumerOfClient.has(client))
        throw new TransientFault(`Client ${client} has just been moved.`);
      return applyAdjustment(draft, adjustment);
    });
    return { applied: true, stoppedAtZero };
  } catch (error) {
    // A concurrent request with the same id may have been applied first. A refund is then refused as too large, though
    // it is only a repeat.
    if ((error instanceof AlreadyCounted || error instanceof Refusal) && (await wasApplied())) return APPLIED_BEFORE;
    throw error;
  }
}

export function setManual(core: Core, scope: Scope, request: ManualRequest, by: string): Promise<ManualOutcome> {
  return core.ledger.update(scope.license, { by, why: "manual" }, (draft) => blockByHand(draft, scope, request));
}

export function removeManual(core: Core, scope: Scope, request: LiftRequest, by: string): Promise<ManualOutcome> {
  return core.ledger.update(scope.license, { by, why: "manual" }, (draft) => unblockByHand(draft, scope, request));
}
