import { setImmediate } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fetchSnapshot, Gate } from "../../lib/gate/gate.ts";
import { block, clientsOf, update } from "../support/gate-samples.ts";
import { NOW } from "../support/samples.ts";

const licenses = clientsOf(1);
const allows = (gate, ...tokens) =>
  tokens.map((tokenId) => gate.check({ client: "bot", tokenId, user: "u" }, NOW).allowed);
const fetched = (blocks) =>
  fetchSnapshot(async (path) => ({ items: path === "/v1/blocks" ? blocks : licenses, next: null }));
const key = { field: "user", as: "text", value: "u" };

describe.each([
  ["a scope field", block({ token: "t", region: "eu" }), "scope.region"],
  ["a key form", block({ token: "t", key: { ...key, as: "domain" } }), "scope.key.as"],
  ["a key field", block({ token: "t", key: { ...key, salt: 1 } }), "scope.key.salt"],
  ["an action", block({ token: "t" }, { action: "queue" }), "action"],
  ["a reason", block({ token: "t" }, { reason: "Unpaid" }), "reason"],
  ["a group", block({ token: "t", group: "g" }), "nexuses"],
])("a block with %s that Gate does not know", (_, strange, cause) => {
  const blocks = [strange, block({ token: "other" })];
  const listed = blocks.map((each) => ({ ...each, version: 1 }));

  test.each([
    ["a snapshot", async (gate) => gate.load({ licenses, blocks: listed })],
    ["a fetched snapshot", async (gate) => gate.load(await fetched(listed))],
    ["a message", async (gate) => blocks.map((each) => gate.apply(JSON.stringify(update(1, each))))],
  ])("is skipped and reported in %s, and the rest is taken", async (_, feed) => {
    const heard = [];
    const gate = new Gate({ onSkipped: (skipped) => heard.push(skipped) });
    await feed(gate);
    expect(allows(gate, "t", "other")).toEqual([true, false]);
    expect(heard).toEqual([{ block: expect.objectContaining(strange), cause: expect.stringContaining(cause) }]);
  });
});

test("a skipped block ends an older block of its scope, and not a newer one, in either order", async () => {
  const strange = block({ token: "t" }, { reason: "Unpaid" });
  const snapshot = await fetched([{ ...strange, version: 5 }]);
  for (const skip of [(gate) => gate.apply(update(5, strange)), (gate) => gate.load(snapshot)]) {
    for (const version of [4, 6]) {
      const steps = [skip, (gate) => gate.apply(update(version, block({ token: "t" })))];
      for (const order of [steps, steps.toReversed()]) {
        const gate = new Gate({ onSkipped: () => undefined });
        for (const step of order) step(gate);
        expect(allows(gate, "t")).toEqual([version === 4]);
      }
    }
  }
});

test("neither the block nor the lift of an unknown scope lifts the wider scope", () => {
  const gate = new Gate({ onSkipped: () => undefined });
  const narrower = block({ token: "t", region: "eu" });
  for (const message of [update(1, block({ token: "t" })), update(2, narrower), update(3, null, narrower.scope)])
    gate.apply(message);
  expect(allows(gate, "t")).toEqual([false]);
});

test("load returns what it skipped, and with no listener each cause is one warning", () => {
  const warning = vi.spyOn(process, "emitWarning").mockImplementation(() => undefined);
  onTestFinished(() => warning.mockRestore());
  const blocks = ["a", "b"].map((token) => block({ token, region: "eu" }, { version: 1 }));
  expect(new Gate().load({ licenses, blocks }).skipped.map((each) => each.block)).toEqual(blocks);
  expect(warning.mock.calls).toEqual([[expect.stringContaining("scope.region: is not a known key")]]);
});

test("the all-zero UUID is no token, even if an earlier release blocked it", () => {
  const token = "00000000-0000-0000-0000-000000000000";
  const gate = new Gate();
  gate.apply(update(1, block({ token })));
  expect(allows(gate, token)).toEqual([true]);
});

test("a key's block that lists no clients binds nobody until Gate hears whose they are", () => {
  const gate = new Gate();
  gate.apply(update(2, block({ key })));
  expect(allows(gate, undefined)).toEqual([true]);
  gate.apply({ type: "quota.clients", ...licenses[0] });
  expect(allows(gate, undefined)).toEqual([false]);
});

test("a snapshot that caught a commit half applied does not shut out that commit's messages", () => {
  const gate = new Gate();
  const [raised, lifted] = [block({ token: "raised" }), block({ token: "lifted" })];
  gate.load({ licenses: [{ ...licenses[0], version: 9 }], blocks: [{ ...lifted, version: 5 }] });
  gate.apply(update(9, raised));
  gate.apply(update(9, null, lifted.scope));
  expect(allows(gate, "raised", "lifted")).toEqual([false, true]);
});

test("a snapshot that the service could not read whole lifts nothing of that license", async () => {
  const gate = new Gate();
  gate.apply(update(5, block({ token: "t" })));
  const pages = {
    "/v1/blocks": { items: [], unreadable: [{ license: "l" }] },
    "/v1/blocks/clients": { items: [{ ...licenses[0], version: 9 }] },
  };
  gate.load(await fetchSnapshot(async (path) => ({ ...pages[path], next: null })));
  expect(allows(gate, "t")).toEqual([false]);
});

describe("a group's block", () => {
  const onGroup = (scope, nexuses = ["claude-*"], parts = {}) => block({ group: "g", ...scope }, { nexuses, ...parts });
  const gateWith = (...blocks) => {
    const gate = new Gate();
    gate.load({ licenses, blocks: blocks.map((each) => ({ ...each, version: 1 })) });
    return gate;
  };
  const answer = (gate, nexus, user = "u") => gate.check({ client: "bot", tokenId: "t", nexus, user }, NOW);
  const refused = (gate, user?) =>
    ["Claude-3", "gpt", "g", undefined].filter((nexus) => !answer(gate, nexus, user).allowed);

  test.each([
    [{}, { clients: ["bot"], reason: "Denied" }],
    [{ consumer: "c" }, { clients: ["bot"] }],
    [{ token: "t" }, {}],
    [{ key }, {}],
    [{ token: "t", key }, {}],
  ])("on %j binds the nexuses that its newest patterns match, until it is lifted", (scope, parts) => {
    const first = onGroup(scope, ["claude-*"], parts);
    const gate = gateWith(first);
    expect([refused(gate), refused(gate, "other")]).toEqual([["Claude-3"], scope.key ? [] : ["Claude-3"]]);
    gate.apply(update(2, onGroup(scope, ["*"], parts)));
    expect(refused(gate)).toEqual(["Claude-3", "gpt", "g"]);
    gate.apply(update(3, null, first.scope));
    expect(refused(gate)).toEqual([]);
  });

  test("wins a tie with a nexus's block and loses one with its owner's, and its lift leaves the others", () => {
    const scopes = [{}, { group: "a" }, { group: "b" }, { nexus: "claude-3" }].map((scope) => ({
      token: "t",
      ...scope,
    }));
    const blocks = scopes.map((scope) => (scope.group ? onGroup(scope) : block(scope)));
    const gate = gateWith(...blocks.toReversed());
    for (const each of blocks) {
      expect(answer(gate, "claude-3").block).toEqual(each);
      gate.apply(update(2, null, each.scope));
    }
    expect(answer(gate, "claude-3")).toEqual({ allowed: true });
  });
});

test("a snapshot that is loaded in steps gives way to calls and messages, and undoes none of the messages", async () => {
  // Every step then seems to have used up its slice of time.
  let ms = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (ms += 1000));
  onTestFinished(() => clock.mockRestore());
  const listed = (tokens, version) => tokens.map((token) => ({ ...block({ token }), version }));
  const snapshot = { licenses: clientsOf(5), blocks: listed(["kept", "new", "lifted"], 3) };
  const messages = [
    update(6, null, { license: "l", token: "lifted" }),
    update(6, block({ token: "raised" })),
    update(2, block({ token: "late" })),
  ];
  for (let messagesAt = 0; messagesAt < 8; messagesAt++) {
    const gate = new Gate();
    gate.load({ licenses, blocks: listed(["kept", "missed"], 1) });
    let isLoaded = false;
    const loading = gate.loadInSteps(snapshot).finally(() => {
      isLoaded = true;
    });
    for (let turn = 0; turn < messagesAt; turn++) await setImmediate();
    expect([isLoaded, ...allows(gate, "kept")]).toEqual([false, false]);
    for (const message of messages) gate.apply(message);
    await loading;
    expect(allows(gate, "kept", "new", "raised")).toEqual([false, false, false]);
    expect(allows(gate, "lifted", "missed", "late")).toEqual([true, true, true]);
  }
});
