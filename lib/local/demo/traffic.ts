import { DAY_MS, MINUTE_MS } from "../../base/time.ts";
import { scopeKey } from "../../model/usage/scope.ts";
import type { Dev } from "../dev.ts";
import { callOf, type DemoCall } from "./calls.ts";
import type { Customer } from "./customers.ts";

export const CALL_EVERY_MS = 500;

/** Plays a gateway, whose customers take turns to call at their usual daily rate. */
export class DemoGateway {
  private calls = 0;
  /** By throttled scope. */
  private readonly nextAllowedAt = new Map<string, number>();

  constructor(
    private readonly dev: Pick<Dev, "stack" | "publish">,
    private readonly customers: Customer[],
  ) {}

  async takeCall(): Promise<void> {
    const customer = this.customers[this.calls++ % this.customers.length];
    if (!customer) return;
    const callsADay = DAY_MS / CALL_EVERY_MS / this.customers.length;
    const call = callOf(customer, `live/${this.calls}`, Date.now(), customer.daily / callsADay);
    if (await this.admits(call)) await this.dev.publish(Buffer.from(JSON.stringify(call)));
  }

  private async admits(call: DemoCall): Promise<boolean> {
    const verdict = await this.dev.stack.api.call("check", { body: call });
    if (!verdict.allowed) return false;
    const { scope, requestsPerMinute } = verdict.throttle ?? {};
    if (!scope || !requestsPerMinute) return true;
    const throttled = `${scope.license} ${scopeKey(scope)}`;
    if (Date.now() < (this.nextAllowedAt.get(throttled) ?? 0)) return false;
    this.nextAllowedAt.set(throttled, Date.now() + MINUTE_MS / requestsPerMinute);
    return true;
  }
}
