import * as z from "zod";
import type { Marker } from "../../model/commit/draft.ts";
import { type Action, IS_NEW } from "../dynamo/actions.ts";
import type { Database } from "../dynamo/database.ts";
import { timeToLive } from "../dynamo/items.ts";
import { keys } from "../dynamo/keys.ts";

const markerSchema = z.object({ fingerprint: z.string() });

export function markerAction(marker: Marker): Action {
  const ttl = marker.expiresAt && timeToLive(marker.expiresAt);
  return { at: keys.marker(marker), put: { fingerprint: marker.fingerprint, ttl }, when: IS_NEW };
}

export async function readFingerprint(db: Database, kind: Marker["kind"], id: string): Promise<string | undefined> {
  return (await db.read(keys.marker({ kind, id }), markerSchema))?.fingerprint;
}
