import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SECOND_MS } from "../../base/time.ts";
import type { Delivery } from "../../contract/receivers.ts";
import type { Dev } from "../../local/dev.ts";
import { configExchangeSettings, readSettings } from "../../platform/settings.ts";
import type { GateUpdater } from "../../sidecar/gate-updater.ts";
import type { InLineOptions } from "../../sidecar/in-line/in-line.ts";
import { brokerLink, type Link } from "../../sidecar/link.ts";
import { startSidecar } from "../../sidecar/sidecar.ts";
import { transportTo } from "../connect.ts";
import { logOfGate, stopOnSignal } from "../gate/command.ts";

const STOP_MS = 5 * SECOND_MS;

/** The in-line gate of `quota dev --upstream`. Without `AMQP_URL`, it is linked to the service within this process. */
export class DevGate {
  private updater: GateUpdater | undefined;

  constructor(
    private readonly inLine: Omit<InLineOptions, "spool">,
    private readonly port: number,
    private readonly data: string | undefined,
  ) {}

  onDelivery(delivery: Delivery): void {
    if (delivery.receiver === "middleware") this.updater?.onMessage(Buffer.from(JSON.stringify(delivery.message)));
  }

  /** Returns the gate's URL, once it is ready for calls. */
  async start(dev: Dev): Promise<string> {
    const { AMQP_URL } = process.env;
    const sidecar = await startSidecar({
      transport: transportTo({ url: dev.url }),
      link: AMQP_URL ? brokerLink(AMQP_URL, readSettings(configExchangeSettings).CONFIG_EXCHANGE) : this.linkTo(dev),
      inLine: { ...this.inLine, spool: this.data === undefined ? temporaryFolder() : join(this.data, "spool") },
      host: "127.0.0.1",
      port: this.port,
      portOption: "--gate-port",
      denyStatus: 429,
      replicas: 1,
      log: logOfGate,
    });
    stopOnSignal(sidecar, STOP_MS);
    await sidecar.ready;
    return sidecar.url;
  }

  private linkTo({ count }: Dev): Link {
    const close = async (): Promise<void> => undefined;
    return {
      subscribe: async (updater) => {
        this.updater = updater;
        updater.onConnected();
        return { close };
      },
      sender: () => ({ send: async (messages) => void (await Promise.all(messages.map(count))), close }),
    };
  }
}

function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "quota-spool-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
