import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../../../base/refusal.ts";
import { codeOf } from "../data/connection.ts";
import { Heading, Notices } from "../parts/layout.tsx";
import { beginSignIn, describeSignInFailure, idToken, signOut } from "./session.ts";

interface SignInProps {
  /** Why the server refuses the token that the page has, if it has one. */
  refusal: unknown;
  /** Why the last attempt to sign in failed, if it did. */
  failure: unknown;
}

export function SignInScreen({ refusal, failure: firstFailure }: SignInProps): VNode {
  const [failure, setFailure] = useState(firstFailure);
  const hasNoGroup = codeOf(refusal) === "no-group";
  const signIn = (): void => {
    // Otherwise the provider would sign the same user in again without asking.
    if (hasNoGroup) signOut();
    beginSignIn().catch(setFailure);
  };
  return (
    <div class="entrance">
      <Heading title={hasNoGroup ? "You have no access" : "Sign in"}>
        {hasNoGroup ? "Ask an administrator for access, and then sign in again." : "Use your company's account."}
      </Heading>
      <div role="alert">
        {failure ? (
          <Notices tone="bad" sentences={[`Signing in failed. ${describeSignInFailure(failure)}`]} />
        ) : (
          <Notices tone="plain" sentences={refusal && idToken() ? [messageOf(refusal)] : []} />
        )}
      </div>
      <button type="button" class="primary" onClick={signIn}>
        Sign in
      </button>
    </div>
  );
}
