import assert from "node:assert";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

// Packages the stack for several vhosts. Lambda refuses to update a mapping that names one, so `/` must go unnamed.
// It also refuses any reserved concurrency in a new account, so there must be none unless it is asked for.
// The first stack has no TMS.

for (const [BROKER_VHOST, named, API_CONCURRENCY, reserved, TMS_URL] of [
  ["/", [], "", [], ""],
  ["/platform.eu", ["/platform.eu"], "200", [["ApiLambdaFunction", 200]], "https://tms.invalid"],
]) {
  const env = { ...process.env, BROKER_VHOST, API_CONCURRENCY, TMS_URL };
  execFileSync("npm", ["run", "--silent", "package"], { env, stdio: "inherit" });
  const { Resources } = JSON.parse(readFileSync(".serverless/cloudformation-template-update-stack.json"));
  const mappings = Object.values(Resources).flatMap(({ Properties }) => (Properties?.Queues ? [Properties] : []));
  const vhostsOf = ({ SourceAccessConfigurations }) =>
    SourceAccessConfigurations.filter(({ Type }) => Type === "VIRTUAL_HOST").map(({ URI }) => URI);
  assert.deepEqual(mappings.map(vhostsOf), TMS_URL ? [named, named] : [named]);
  assert.equal(
    Object.keys(Resources).some((id) => id.includes("Tms")),
    Boolean(TMS_URL),
  );
  assert.equal(Resources.SweepLambdaFunction.Properties.Environment.Variables.TMS_URL, TMS_URL);
  assert.equal(Resources.SweepLambdaFunction.Properties.Environment.Variables.BROKER_VHOST, BROKER_VHOST);
  const concurrencies = Object.entries(Resources)
    .map(([id, { Properties }]) => [id, Properties?.ReservedConcurrentExecutions])
    .filter(([, concurrency]) => concurrency !== undefined);
  assert.deepStrictEqual(concurrencies, reserved);
  console.log(`For vhost ${BROKER_VHOST}, the queues' mappings name ${named[0] ?? "none"}.`);
}
