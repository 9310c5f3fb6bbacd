import { digest } from "../../base/digest.ts";

const SHARD_DIGITS = 4;
const TAG_BYTES = 12;
const FINGERPRINT_BYTES = 8;

/** The length of a fingerprint in hex. */
export const FINGERPRINT_DIGITS = 2 * FINGERPRINT_BYTES;

/** Remembers a fingerprint for each uuid of a log. A log may have more rows than a Map can hold, so they are packed. */
export class UuidMap {
  /** A uuid's hash has two parts. The first picks a buffer, and the second, its tag, precedes the fingerprint. */
  private readonly shards = new Map<string, Buffer>();

  get(uuid: string): string | undefined {
    const hash = hashOf(uuid);
    const records = this.shards.get(hash.slice(0, SHARD_DIGITS));
    const start = records?.indexOf(hash.slice(SHARD_DIGITS), 0, "hex") ?? -1;
    return start < 0 ? undefined : records?.toString("hex", start + TAG_BYTES, start + TAG_BYTES + FINGERPRINT_BYTES);
  }

  add(uuid: string, fingerprint = "0".repeat(FINGERPRINT_DIGITS)): void {
    const hash = hashOf(uuid);
    const shard = hash.slice(0, SHARD_DIGITS);
    const record = Buffer.from(hash.slice(SHARD_DIGITS) + fingerprint, "hex");
    const records = Buffer.concat([this.shards.get(shard) ?? Buffer.alloc(0), record]);
    // `concat` returns a slice of Node's shared pool. Keeping that slice instead of a copy would keep the whole pool
    // alive.
    this.shards.set(shard, Buffer.alloc(records.length, records));
  }
}

const hashOf = (uuid: string): string => digest(uuid, SHARD_DIGITS + 2 * TAG_BYTES);
