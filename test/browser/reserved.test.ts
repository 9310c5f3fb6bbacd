import { beforeAll, describe, test } from "vitest";
import { acme, CENTURY } from "../support/samples.ts";
import { lacksChromium, session, shows, table } from "./session.ts";

describe.skipIf(lacksChromium)("the console, while calls are in flight", () => {
  const dev = session();

  beforeAll(async () => {
    const limits = [{ max: { aToken: 3000 } }, { max: { concurrent: 1 } }];
    await dev.put(acme({ quotas: [{ ...CENTURY, aToken: 9000 }], rules: [{ token: "*", limits }] }));
    await dev.count({ tokenId: "t", aToken: 100 });
    await dev.call("reserve", { body: { client: "bot", tokenId: "t", nexus: "n", aToken: 1200, seconds: 3600 } });
  });

  test("a license's limits show what is reserved", async () => {
    const limits = table(await dev.open("/license", { id: "acme", view: "limits" }), "Limits");
    await shows(limits, "aToken per quota Rule for token: * 100 1,200 reserved 3,000");
    await shows(limits, /Actions token t concurrent calls Rule for token: \* 1 1 100% [^\d\s] /);
  });

  test("a license's page shows what is reserved of its quota", async () => {
    await shows((await dev.open("/license", { id: "acme" })).getByRole("main"), "Left 8,900 1,200 reserved");
  });

  test("Why blocked? says Calls in flight", async () => {
    const main = (await dev.open("/why-blocked", { client: "bot", token: "t" })).getByRole("main");
    await shows(main, "Refused, if the call is reserved. Calls in flight: token t");
    await shows(main, "has 8,900 aToken left in century; 1,200 reserved");
  });
});
