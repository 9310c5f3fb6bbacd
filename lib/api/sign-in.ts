import { createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from "jose";
import * as z from "zod";
import { messageOf, Refusal } from "../base/refusal.ts";
import { discover, PROVIDER_DEADLINE_MS } from "../contract/sign-in.ts";
import type { SignInSettings } from "../platform/settings.ts";
import type { Core } from "../service/core.ts";
import type { Identity } from "./operations.ts";

/** None of these takes a shared secret, so a token cannot be signed with a key that is public. */
const ALGORITHMS = ["RS256", "PS256", "ES256"];

const groupsSchema = z.union([z.array(z.string()), z.string().transform((group) => [group])]).catch([]);

interface Provider {
  keys: JWTVerifyGetKey;
  tokenOrigin: string;
}

/** Checks the ID tokens of the company's OpenID provider. */
export class SignIn {
  private provider: Promise<Provider> | undefined;

  constructor(
    private readonly core: Pick<Core, "clock" | "log">,
    readonly settings: SignInSettings,
  ) {}

  async identify(token: string): Promise<Identity> {
    const { OIDC_GROUPS_CLAIM, OIDC_OPERATOR_GROUP, OIDC_READER_GROUP } = this.settings;
    const claims = await this.verify(token);
    const { email, email_verified: isVerified } = claims;
    if (typeof email !== "string" || email === "")
      throw new Refusal("no-group", "The sign-in gave no e-mail address. Have the provider add the claim email.");
    // Some providers let users type any address, and the history would then name somebody else.
    const by = String(isVerified) === "false" ? `${email} (unverified)` : email;
    const groups = groupsSchema.parse(claims[OIDC_GROUPS_CLAIM]);
    if (groups.includes(OIDC_OPERATOR_GROUP)) return { by, role: "operator" };
    if (groups.includes(OIDC_READER_GROUP)) return { by, role: "reader" };
    throw new Refusal("no-group", `${email} is in neither ${OIDC_READER_GROUP} nor ${OIDC_OPERATOR_GROUP}.`);
  }

  /** The origins that the page calls to sign in. While the provider is down, only its issuer's is known. */
  async origins(): Promise<string[]> {
    const provider = await this.discovered().catch(() => undefined);
    return [new URL(this.settings.OIDC_ISSUER).origin, ...(provider ? [provider.tokenOrigin] : [])];
  }

  private async verify(token: string): Promise<JWTPayload> {
    try {
      const { payload } = await jwtVerify(token, (header, input) => this.keyFor(header, input), {
        issuer: this.settings.OIDC_ISSUER,
        audience: this.settings.OIDC_CLIENT_ID,
        algorithms: ALGORITHMS,
        requiredClaims: ["exp"],
        currentDate: new Date(this.core.clock.now()),
      });
      return payload;
    } catch (error) {
      if (error instanceof errors.JWTExpired) throw new Refusal("signed-out", "Your sign-in has expired.");
      if (error instanceof Refusal) throw error;
      throw new Refusal("signed-out", `Your sign-in is not valid: ${messageOf(error)}.`);
    }
  }

  /** A provider that is down must not pass for a bad token, or the page would send its user to sign in there. */
  private async keyFor(...token: Parameters<JWTVerifyGetKey>): Promise<Awaited<ReturnType<JWTVerifyGetKey>>> {
    try {
      return await (await this.discovered()).keys(...token);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
      this.core.log.error("Cannot read the sign-in provider's keys", { cause: messageOf(error) });
      throw new Refusal("sign-in-down", "The sign-in provider does not answer, so your sign-in cannot be checked.");
    }
  }

  private discovered(): Promise<Provider> {
    this.provider ??= discover(this.settings.OIDC_ISSUER).then(
      ({ jwks_uri, token_endpoint }) => ({
        keys: createRemoteJWKSet(new URL(jwks_uri), { timeoutDuration: PROVIDER_DEADLINE_MS }),
        tokenOrigin: new URL(token_endpoint).origin,
      }),
      (error: unknown) => {
        this.provider = undefined;
        throw error;
      },
    );
    return this.provider;
  }
}
