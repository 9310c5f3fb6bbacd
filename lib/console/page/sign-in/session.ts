import * as oauth from "oauth4webapi";
import * as z from "zod";
import { parseJson } from "../../../base/json.ts";
import { messageOf } from "../../../base/refusal.ts";
import { SIGN_IN_NAME, signInSchema } from "../../../contract/console.ts";
import { discover, type Provider, providerOptions } from "../../../contract/sign-in.ts";
import { FOLDER } from "../address.ts";

// Signs in at the company's OpenID provider, by authorisation code with PKCE. The ID token is kept in local storage, so
// that every tab has it.

const TOKEN_KEY = "id token";
const SIGNED_OUT_KEY = "signed out";
const ATTEMPT_KEY = "sign-in attempt";
const REDIRECT_URI = location.origin + FOLDER;

const attemptSchema = z.object({ verifier: z.string(), state: z.string(), nonce: z.string(), returnTo: z.string() });

export const idToken = (): string | null => localStorage.getItem(TOKEN_KEY);

/** Calls `listener` when another tab signs in or out. */
export function watchOtherTabs(listener: () => void): void {
  addEventListener("storage", ({ key }) => key === TOKEN_KEY && listener());
}

export function signOut(): void {
  localStorage.setItem(SIGNED_OUT_KEY, "true");
  localStorage.removeItem(TOKEN_KEY);
}

async function findProvider(): Promise<{ provider: Provider; client: oauth.Client }> {
  const { issuer, clientId } = signInSchema.parse(await (await fetch(FOLDER + SIGN_IN_NAME)).json());
  const provider = await discover(issuer).catch((cause: unknown) => {
    throw new Error(`The sign-in provider at ${issuer} does not answer as it should (${messageOf(cause)}).`, { cause });
  });
  return { provider, client: { client_id: clientId } };
}

/** Leaves for the provider, which sends the user back to the console's folder. */
export async function beginSignIn(): Promise<void> {
  const { provider, client } = await findProvider();
  const attempt: z.output<typeof attemptSchema> = {
    verifier: oauth.generateRandomCodeVerifier(),
    state: oauth.generateRandomState(),
    nonce: oauth.generateRandomNonce(),
    returnTo: location.pathname + location.search,
  };
  sessionStorage.setItem(ATTEMPT_KEY, JSON.stringify(attempt));
  const parameters = {
    client_id: client.client_id,
    redirect_uri: REDIRECT_URI,
    response_type: "code",
    // Some providers give groups only for this scope, and others refuse a scope that they do not know.
    scope: provider.scopes_supported?.includes("groups") ? "openid email groups" : "openid email",
    code_challenge: await oauth.calculatePKCECodeChallenge(attempt.verifier),
    code_challenge_method: "S256",
    state: attempt.state,
    nonce: attempt.nonce,
    // The provider still knows a user who has signed out here, and would let the next person in as them.
    ...(localStorage.getItem(SIGNED_OUT_KEY) && { prompt: "login" }),
  };
  const address = new URL(provider.authorization_endpoint);
  for (const [name, value] of Object.entries(parameters)) address.searchParams.set(name, value);
  location.assign(address);
}

/** If the provider has just sent the user back, swaps its code for a token and returns to the view that was asked for. */
export async function finishSignIn(): Promise<void> {
  const answer = new URLSearchParams(location.search);
  const attempt = attemptSchema.safeParse(parseJson(sessionStorage.getItem(ATTEMPT_KEY) ?? "")).data;
  if (!attempt || !(answer.has("code") || answer.has("error"))) return;
  sessionStorage.removeItem(ATTEMPT_KEY);
  history.replaceState(null, "", attempt.returnTo);
  const { provider, client } = await findProvider();
  const code = oauth.validateAuthResponse(provider, client, answer, attempt.state);
  const response = await oauth.authorizationCodeGrantRequest(
    provider,
    client,
    oauth.None(),
    code,
    REDIRECT_URI,
    attempt.verifier,
    providerOptions(provider.issuer),
  );
  const checks = { expectedNonce: attempt.nonce, requireIdToken: true };
  const { id_token: token = "" } = await oauth.processAuthorizationCodeResponse(provider, client, response, checks);
  localStorage.setItem(TOKEN_KEY, token);
  localStorage.removeItem(SIGNED_OUT_KEY);
}

/** Says why signing in failed, in the provider's own words if it gave any. */
export function describeSignInFailure(error: unknown): string {
  const isProviders = error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError;
  return isProviders ? `The provider says: ${error.error_description ?? error.error}` : messageOf(error);
}
