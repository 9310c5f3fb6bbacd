import { onTestFinished } from "vitest";
import { connect } from "../../lib/cli/connect.ts";
import { quota, quotaDev } from "./cli.ts";
import { endpoint } from "./dynamo.ts";

/** `quota dev` as a process of its own, with the command line and the API pointed at it. */
export async function service(settings, ...licenses) {
  const env = { AWS_ENDPOINT_URL_DYNAMODB: endpoint, ...settings };
  const dev = await quotaDev(env);
  onTestFinished(() => dev.stop());
  const api = connect({ url: dev.url });
  const put = (body) => api.call("putLicense", { params: { id: body.id }, body });
  for (const license of licenses) await put(license);
  return {
    ...dev,
    api,
    put,
    run: (args: string, input = "") => quota(args.split(" "), { env: { ...env, QUOTA_URL: dev.url }, input }),
    used: async (id = "acme") => (await api.call("usage", { params: { id } })).items[0]?.used,
  };
}
