import * as z from "zod";
import type { Marker } from "../../model/commit/draft.ts";
import { type Action, IS_NEW } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { timeToLive } from "../dynamo/items.ts";
import { keys } from "../dynamo/keys.ts";
import type { CallPlace } from "./calls.ts";

/** The marker of a commit whose lines go to this license's journal, in this segment. */
export function markerAction(marker: Marker, license: string, segment: number): Action {
  const { fingerprint, expiresAt, day, isCorrection } = marker;
  const at = keys.marker(marker);
  if (isCorrection) return { at, edit: { set: { corrected: fingerprint } } };
  // There is a marker for every call, and the names of attributes are billed as storage too. So three values share one.
  const call = day && `${day}/${segment}/${license}`;
  return { at, put: { fingerprint, ttl: expiresAt && timeToLive(expiresAt), call }, when: IS_NEW };
}

export interface StoredMarker {
  /** That of what was counted and, if it has been corrected, that of its latest correction. */
  fingerprints: string[];
  /** Undefined for an adjustment, and for an event from before calls were kept. */
  call: (CallPlace & { license: string }) | undefined;
}

const markerSchema = z
  .object({ fingerprint: z.string(), corrected: z.string().optional(), call: z.string().optional() })
  .transform(({ fingerprint, corrected, call }): StoredMarker => {
    const [day, segment, ...license] = call?.split("/") ?? [];
    return {
      fingerprints: corrected === undefined ? [fingerprint] : [fingerprint, corrected],
      call: day === undefined ? undefined : { day, segment: Number(segment), license: license.join("/") },
    };
  });

export function readMarker(db: Database, kind: Marker["kind"], id: string): Promise<StoredMarker | undefined> {
  return db.read(keys.marker({ kind, id }), markerSchema);
}
