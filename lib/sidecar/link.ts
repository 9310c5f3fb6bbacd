import type { GateUpdater } from "./gate-updater.ts";
import { brokerSender, type Sender } from "./in-line/publisher.ts";

/** How a gate hears of blocks and sends its events: through the broker, or within the process of `quota dev`. */
export interface Link {
  subscribe(updater: GateUpdater): Promise<{ close(): Promise<void> }>;
  sender(stage: () => string): Sender;
}

export function brokerLink(url: string, configExchange: string): Link {
  return {
    subscribe: (updater) => updater.subscribe(url, configExchange),
    sender: (stage) => brokerSender(url, stage),
  };
}
