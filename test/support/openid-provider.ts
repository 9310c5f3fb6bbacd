import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import Provider from "oidc-provider";
import { listen } from "../../lib/base/network.ts";

const CLIENT_ID = "console";

/** Each user's groups, by the first part of their address. */
const GROUPS = { operator: ["staff", "quota-operators"], reader: ["quota-readers"], outsider: ["staff"] };

const claimsOf = (user) => ({ sub: user, email: `${user}@example.com`, email_verified: true, groups: GROUPS[user] });

const LOGIN_FORM = `<!doctype html><link rel="icon" href="data:,"><form method="post">
  <input name="user" aria-label="User"><button>Continue</button><button name="refuse" value="1">Refuse</button></form>`;

/** A certified OpenID provider on loopback, with a login form that asks only who the user is. */
export async function startProvider() {
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const key = { ...(await exportJWK(privateKey)), kid: "first", alg: "RS256" };
  const state = { isDown: false, tokenSeconds: 3600, redirectUri: "http://127.0.0.1/console/" };
  let provider: Provider | undefined;

  const create = () =>
    new Provider(issuer, {
      clients: [{ client_id: CLIENT_ID, token_endpoint_auth_method: "none", redirect_uris: [state.redirectUri] }],
      jwks: { keys: [key] },
      cookies: { keys: ["local"] },
      claims: { email: ["email", "email_verified"], groups: ["groups"] },
      conformIdTokenClaims: false,
      clientBasedCORS: () => true,
      features: { devInteractions: { enabled: false } },
      findAccount: (_, user) => ({ accountId: user, claims: () => claimsOf(user) }),
      ttl: { IdToken: () => state.tokenSeconds, AccessToken: 60, Interaction: 600, Session: 3600, Grant: 3600 },
    });

  async function interact(request, response) {
    if (request.method === "GET") return response.setHeader("content-type", "text/html").end(LOGIN_FORM);
    const form = new URLSearchParams(await text(request));
    if (form.has("refuse"))
      return provider.interactionFinished(request, response, {
        error: "access_denied",
        error_description: "Not today",
      });
    const accountId = form.get("user");
    const grant = new provider.Grant({ accountId, clientId: CLIENT_ID });
    grant.addOIDCScope("openid email groups");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  }

  const server = createServer((request, response) => {
    if (state.isDown) return request.socket.destroy();
    provider ??= create();
    return request.url.startsWith("/interaction/")
      ? interact(request, response)
      : provider.callback()(request, response);
  });
  const issuer = await listen(server, 0);

  return {
    issuer,
    /** `redirectUri` must be set before the first request. */
    state,
    settings: {
      OIDC_ISSUER: issuer,
      OIDC_CLIENT_ID: CLIENT_ID,
      OIDC_READER_GROUP: "quota-readers",
      OIDC_OPERATOR_GROUP: "quota-operators",
    },
    /** The claims of an ID token that is valid for an hour from `now`. */
    claims: (user, now) => ({ ...claimsOf(user), iss: issuer, aud: CLIENT_ID, exp: now / 1000 + 3600 }),
    sign: (claims, signer = privateKey, header = {}) =>
      new SignJWT(claims).setProtectedHeader({ alg: "RS256", kid: key.kid, ...header }).sign(signer),
    publicModulus: key.n,
    stop: () => server.close().closeAllConnections(),
  };
}
