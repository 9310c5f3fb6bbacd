import {
  GetAccountSettingsCommand,
  GetFunctionConcurrencyCommand,
  LambdaClient,
  ResourceNotFoundException,
} from "@aws-sdk/client-lambda";
import { mockClient } from "aws-sdk-client-mock";
import { expect, test } from "vitest";
import { apiConcurrency } from "../../infra/concurrency.ts";

test.each([
  ["a usual account", 1000, "not deployed", 200],
  ["a new account", 10, "not deployed", undefined],
  ["a small account", 150, "not deployed", 50],
  ["that account again, where the API already has its share", 100, 50, 50],
  ["an account where the API has no cap yet", 1000, undefined, 200],
])("the API's concurrency in %s", async (_, unreserved, reserved, cap) => {
  const lambda = mockClient(LambdaClient);
  lambda.on(GetAccountSettingsCommand).resolves({ AccountLimit: { UnreservedConcurrentExecutions: unreserved } });
  const ofApi = lambda.on(GetFunctionConcurrencyCommand, { FunctionName: "quota-from-queue-prod-api" });
  if (reserved === "not deployed") ofApi.rejects(new ResourceNotFoundException({ message: "", $metadata: {} }));
  else ofApi.resolves({ ReservedConcurrentExecutions: reserved });
  expect(await apiConcurrency(new LambdaClient(), "prod", {})).toBe(cap);
});

test("the console's share comes first, and an account that cannot reserve it is refused", async () => {
  const capWith = (unreserved, ofConsole) => {
    const lambda = mockClient(LambdaClient);
    lambda.on(GetAccountSettingsCommand).resolves({ AccountLimit: { UnreservedConcurrentExecutions: unreserved } });
    lambda.on(GetFunctionConcurrencyCommand).resolves({});
    lambda
      .on(GetFunctionConcurrencyCommand, { FunctionName: "quota-from-queue-prod-console" })
      .resolves({ ReservedConcurrentExecutions: ofConsole });
    return apiConcurrency(new LambdaClient(), "prod", { hasLinks: true });
  };
  expect([await capWith(150), await capWith(130, 20)]).toEqual([30, 30]);
  await expect(capWith(10)).rejects.toThrow("a flood on the console could stop counting");
});
