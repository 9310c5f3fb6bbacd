import * as oauth from "oauth4webapi";
import * as z from "zod";

// How the console's function and its page both find the company's OpenID provider.

export const PROVIDER_DEADLINE_MS = 5000;

/** The options of a request to the provider. The settings allow plain HTTP only for an issuer on loopback. */
export function providerOptions(issuer: string): oauth.HttpRequestOptions<string, unknown> {
  return {
    signal: AbortSignal.timeout(PROVIDER_DEADLINE_MS),
    [oauth.allowInsecureRequests]: new URL(issuer).protocol === "http:",
  };
}

export type Provider = oauth.AuthorizationServer &
  Record<"authorization_endpoint" | "token_endpoint" | "jwks_uri", string>;

export async function discover(issuer: string): Promise<Provider> {
  const url = new URL(issuer);
  const provider = await oauth.processDiscoveryResponse(
    url,
    await oauth.discoveryRequest(url, providerOptions(issuer)),
  );
  const endpoint = z.url({ protocol: url.protocol === "http:" ? /^https?$/ : /^https$/ });
  const endpoints = z.object({ authorization_endpoint: endpoint, token_endpoint: endpoint, jwks_uri: endpoint });
  return { ...provider, ...endpoints.parse(provider) };
}
