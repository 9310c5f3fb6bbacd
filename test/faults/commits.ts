import { gunzipSync, inflateRawSync } from "node:zlib";
import { actionsOf, assignedBy, type Call } from "../support/dynamo-protocol.ts";

// All that the simulation knows of how items are stored.

export const unzipped = ({ B }) => JSON.parse(gunzipSync(Buffer.from(B, "base64")).toString());

export const kindOf = ({ pk }) => /^[a-z]+/.exec(pk.S)[0];
export const isRemovalJob = (item) => kindOf(item) === "leaving";

/** Whether a call is one of the writes by which a stalled fold or deletion could do harm. */
export const isFenced = (call: Call) =>
  actionsOf(call).some(({ kind, item }) => kind === "ConditionCheck" && kindOf(item) === "stops");

/** All that an item holds, with its binary attributes unpacked. */
export function textOf(item: object): string {
  const unpacked = (name: string, bytes: Buffer) => {
    if (name === "deflated" || name === "tail") return inflateRawSync(bytes);
    return bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes;
  };
  return JSON.stringify(item, (name, value) => (value?.B ? unpacked(name, Buffer.from(value.B)).toString() : value));
}

/** What a write that went through has stored. A transaction may hold the commits of several licenses. */
export function readWrite(call: Call) {
  const write = {
    catalogs: [],
    parked: [],
    counted: [],
    corrected: [],
    heads: [],
    standings: [],
    warnings: [],
    granted: [],
    revoked: [],
    statements: [],
  };
  for (const action of actionsOf(call)) {
    if (action.kind !== "Put" && action.kind !== "Update") continue;
    const item = assignedBy(action);
    const [, kind, name] = /^(\w+)#?(.*)$/s.exec(item.pk.S);
    if (kind === "blob" && name.endsWith("#0")) write.catalogs.push([name.slice(0, -2), unzipped(item.gzip)]);
    if (kind === "parked" && item.event) write.parked.push(item.event.M.uuid.S);
    if (kind === "event" || kind === "adjustment") write[item.corrected ? "corrected" : "counted"].push(name);
    if (kind === "license" && action.kind === "Put")
      write.heads.push({
        license: name,
        at: Number(item.at.N),
        catalog: item.catalog.M.blob.S,
        isDeleted: Boolean(item.deleted),
        folded: Number(item.journal.M.folded.N),
      });
    if (kind === "statements") write.statements.push(...unzipped(item.gzip).map(({ statement }) => statement));
    if (kind === "blocks" && item.standing) write.standings.push(JSON.parse(item.standing.S));
    // An update is an erasure's rewrite of entries that have been seen.
    if (kind === "history" && action.kind === "Put" && item.gzip) {
      for (const { type, percents, ...entry } of unzipped(item.gzip)) {
        if (type === "warning") write.warnings.push(...percents.map((percent) => ({ ...entry, percent })));
        if (type === "grant") write.granted.push(entry.id);
        if (type === "grant-revoked") write.revoked.push(entry.id);
      }
    }
  }
  return write;
}
