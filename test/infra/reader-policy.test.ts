import { expect, test } from "vitest";
import { stackResources } from "../../infra/stack.ts";
import { targetOf } from "../../lib/contract/client.ts";
import { signedRoutes } from "../../lib/contract/routes.ts";

const { Statement } = stackResources({ hasTms: true }).Resources.ReaderPolicy.Properties.PolicyDocument;

/** As IAM reads a resource: `*` is any text, slashes included. */
const patterns = Statement.flatMap(({ Resource }) => Resource).map((arn) => {
  const route = arn["Fn::Join"][1].at(-1).replace("/$default/", "");
  return new RegExp(`^${route.replaceAll("*", ".*")}$`);
});

const allowedRoutes = (id) =>
  signedRoutes()
    .filter(([, { method, path }]) => {
      const [target] = targetOf(path, { id, receiver: "tms" }).split("?");
      return patterns.some((pattern) => pattern.test(method + target));
    })
    .map(([name]) => name);

test.each(["acme", "usage", "a/b", "..", "../parked/1"])(
  "with the id %s, readers may call what reads, and nothing that changes or shows a parked row",
  (id) => {
    const reading =
      "health check explain search periods listGrants listBlocks listBlocksWithNotes listClients listLicenses getLicense usage report overview outlook history";
    expect(allowedRoutes(id).sort()).toEqual(
      [
        ...reading.split(" "),
        "listStatements",
        "listCalls",
        "listParked",
        "token",
        "status",
        "listLinks",
        "caller",
      ].sort(),
    );
  },
);

test("the policy only allows, so that it takes nothing from an administrator, and is an output", () => {
  expect(Statement).toMatchObject([{ Effect: "Allow", Action: ["execute-api:Invoke"] }]);
  expect(stackResources({ hasTms: true }).Outputs.ReaderPolicyArn).toEqual({ Value: { Ref: "ReaderPolicy" } });
});
