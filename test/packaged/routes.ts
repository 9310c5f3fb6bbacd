import assert from "node:assert";
import { readFileSync } from "node:fs";
import { signedRoutes } from "../../lib/contract/routes.ts";

// Checks what the packaged template lets in without IAM: nothing, or with the argument `on` only the console's function.

const isOn = process.argv[2] === "on";
const { Resources } = JSON.parse(readFileSync(".serverless/cloudformation-template-update-stack.json"));
const ofType = (type) =>
  Object.values(Resources).flatMap(({ Type, Properties }) => (Type === type ? [Properties] : []));

const routes = ofType("AWS::ApiGatewayV2::Route");
const open = routes.filter(({ AuthorizationType }) => AuthorizationType !== "AWS_IAM");
assert.equal(routes.length - open.length, signedRoutes().length);
assert.deepEqual(
  open.map(({ ApiId }) => ApiId.Ref),
  isOn ? ["ConsoleApi"] : [],
);
// An API with a `Target` has a route that no resource shows.
assert.deepEqual(
  ofType("AWS::ApiGatewayV2::Api").map(({ Target }) => Target),
  isOn ? [undefined, undefined] : [undefined],
);
assert.deepEqual(ofType("AWS::Lambda::Url"), []);
assert.equal(Resources.ConsoleLambdaFunction?.Properties.ReservedConcurrentExecutions, isOn ? 20 : undefined);
const { CONSOLE_ORIGIN } = Resources.ApiLambdaFunction.Properties.Environment.Variables;
assert.deepEqual(CONSOLE_ORIGIN, isOn ? { "Fn::GetAtt": ["ConsoleApi", "ApiEndpoint"] } : "");
console.log(`${routes.length - open.length} routes need IAM, and ${open.length} do not.`);
