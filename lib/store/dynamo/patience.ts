import { type Budget, backOff, type Clock } from "../../base/clock.ts";
import { TransientFault } from "../faults.ts";

const LEAST_ATTEMPTS = 8;
/** Enough to fail with a message of our own before Lambda ends the invocation. */
const RESERVE_MS = 5000;
/** Nothing of such a request was applied. */
const TURNED_AWAY = [
  "TransactionConflictException",
  "ProvisionedThroughputExceededException",
  "ThrottlingException",
  "RequestLimitExceeded",
];

/** Throttling and conflicts pass by themselves, so they are retried for as long as the invocation has time. */
export class Patience {
  /** Each invocation sets its own. */
  timeLeft: Budget = () => 0;

  constructor(private readonly clock: Clock) {}

  /** Waits before another attempt, or gives up. */
  async wait(attempt: number, cause: string): Promise<void> {
    if (attempt + 1 >= LEAST_ATTEMPTS && this.timeLeft() < RESERVE_MS) {
      throw new TransientFault(`DynamoDB: ${cause}, ${attempt + 1} times in a row.`);
    }
    await backOff(this.clock, attempt);
  }

  /** Sends a request until it is not turned away as a whole. */
  async send<T>(request: () => Promise<T>): Promise<T> {
    for (let attempt = 0; ; attempt++) {
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof Error && TURNED_AWAY.includes(error.name))) throw error;
        await this.wait(attempt, error.name);
      }
    }
  }
}
