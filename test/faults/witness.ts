import { gunzipSync } from "node:zlib";
import { gist, nameOf, Reference } from "./reference.ts";

/**
 * Watches the transactions that go through, to learn the one thing that the spec leaves open: in what order the
 * events and edits took effect. Each block is checked against the reference as it is written.
 */
export class Witness {
  readonly reference = new Reference();
  readonly violations: string[] = [];
  /** Every event and adjustment that was sent, by its uuid or id. */
  readonly sent = new Map<string, object>();
  blocksWritten = 0;
  private readonly blobs = new Map<string, object>();
  private readonly parkedAt = new Map<string, number>();
  private readonly inForce = new Map<string, string>();

  /** `invokedAt` is when the writer's invocation began, by its own clock. Only the API replays. */
  saw({ TransactItems }, writer: string, invokedAt: number) {
    const timeOf = new Map<string, number>();
    const { reference } = this;
    for (const { Put, Update } of TransactItems) {
      const [, kind, name] = /^(\w+)#?(.*)$/s.exec((Put?.Item ?? Update?.Key)?.pk.S ?? "none");
      if (kind === "blob" && name.endsWith("#0"))
        this.blobs.set(name.slice(0, -2), gunzipSync(Buffer.from(Put.Item.gzip.B, "base64")));
      if (kind === "parked" && Put?.Item.event)
        this.parkedAt.set(Put.Item.event.M.uuid.S, Number(Put.Item.arrivedAt.N));
      if (kind === "event" || kind === "adjustment") {
        const arrival =
          writer === "api" ? { isReplay: true, arrivedAt: this.parkedAt.get(name) } : { arrivedAt: invokedAt };
        if (reference.ownersOf(this.sent.get(name).client).length === 1) reference.count(this.sent.get(name), arrival);
        else this.violations.push(`${name} was counted while its client was not in exactly one license`);
      }
      if (kind === "license" && Put) {
        timeOf.set(name, Number(Put.Item.at.N));
        const blob = Put.Item.catalog.M.blob.S;
        if (this.inForce.get(name) !== blob) reference.putLicense(JSON.parse(this.blobs.get(blob)));
        this.inForce.set(name, blob);
        if (reference.ownersOf("roaming").length > 1) this.violations.push("two licenses have one client");
      }
      const text =
        kind === "blocks" && Object.values(Update.ExpressionAttributeValues).find(({ S }) => S?.startsWith('{"scope"'));
      if (text) this.sawStanding(JSON.parse(text.S), timeOf);
    }
  }

  private sawStanding({ scope, block, manual }, timeOf: Map<string, number>) {
    const { reference } = this;
    if (manual) reference.manual.set(nameOf(scope), manual.until ? Date.parse(manual.until) : Number.POSITIVE_INFINITY);
    else reference.manual.delete(nameOf(scope));
    reference.scopes.set(nameOf(scope), scope);
    this.blocksWritten++;
    const expected = gist(reference.blockOf(scope, timeOf.get(scope.license)));
    if (gist(block) !== expected)
      this.violations.push(`${nameOf(scope)} was given "${gist(block)}", not "${expected}"`);
  }
}
