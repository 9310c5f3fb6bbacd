import { type Dev, type DevOptions, startDev } from "../dev.ts";
import { startDynamoDbLocal } from "../dynamodb-local.ts";
import { every } from "../schedule.ts";
import { customersAt } from "./customers.ts";
import { playPast } from "./past.ts";
import { CALL_EVERY_MS, DemoGateway } from "./traffic.ts";

/** Java's optimising compiler costs more than it saves on so little work. */
const QUICK_START = ["-XX:TieredStopAtLevel=1"];

/** `dev` with made-up customers. It takes no setting but the log's level, so it can reach nobody's broker, TMS or tables. */
export async function startDemo(options: Omit<DevOptions, "licenses">): Promise<Dev> {
  const now = Date.now();
  const customers = customersAt(now);
  const { endpoint, stop: stopDynamo } = await startDynamoDbLocal(undefined, QUICK_START);
  try {
    await playPast({ endpoint, environment: { LOG_LEVEL: "ERROR" } }, customers, now);
    const environment = { LOG_LEVEL: options.environment.LOG_LEVEL, AWS_ENDPOINT_URL_DYNAMODB: endpoint };
    const dev = await startDev({ ...options, environment, licenses: [] });
    const gateway = new DemoGateway(dev, customers);
    const stopping = new AbortController();
    const traffic = every(CALL_EVERY_MS, stopping.signal, () => gateway.takeCall());
    const stop = async (): Promise<void> => {
      stopping.abort();
      await traffic;
      await dev.stop();
      await stopDynamo();
    };
    return { ...dev, stop };
  } catch (error) {
    await stopDynamo();
    throw error;
  }
}
