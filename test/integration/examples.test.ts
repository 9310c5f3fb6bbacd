import { expect, test } from "vitest";
import { readCatalog } from "../../lib/cli/catalog/read.ts";
import { range } from "../support/random.ts";
import { event } from "../support/samples.ts";
import { stackWith } from "../support/stack.ts";

const example = async (name) =>
  stackWith((await readCatalog(`docs/examples/${name}.yaml`)).licenses.map(({ source }) => source));

test("the usual wishes do what their comments say", async () => {
  const stack = await example("usual-wishes");
  const call = (parts) => event({ client: "acme-bot", user: "u1", ...parts });
  await stack.send(
    call({ tokenId: "t", aToken: 100_000 }),
    call({ tokenId: "t-batch", aToken: 200_000 }),
    call({ tokenId: "m-1", nexus: "gpt-4o", aToken: 200_000 }),
  );
  expect(await stack.blocked()).toEqual([
    'consumer support for user "u1"',
    "consumer support on gpt-4o",
    "license acme",
    "license acme on gpt-4o",
    "token t",
  ]);
});

test("ClickHouse's quotas do what their comments say", async () => {
  const stack = await example("clickhouse");
  const fields = (n) => ({
    status: 401,
    quotaKey: "k",
    forwardedFor: `203.0.113.1, 192.0.2.${n}`,
    query: `SELECT ${n}`,
  });
  await stack.send(
    ...["reports", "portal", "public", "notebooks"].flatMap((client) =>
      range(3).map((n) => event({ client, ...fields(n) })),
    ),
  );
  expect(await stack.blocked()).toEqual([
    expect.stringMatching(/^consumer notebooks for query "\w{16}"$/),
    'consumer portal for quotaKey "k"',
    'consumer public for forwardedFor "192.0.2.0"',
    "consumer reports",
  ]);
});
