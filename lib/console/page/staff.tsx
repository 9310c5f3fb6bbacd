import "./no-eval.ts";
import type { VNode } from "preact";
import { DialogHost } from "./actions/dialog.tsx";
import { App, CONSOLE_ADVICE } from "./app.tsx";
import { NO_ANSWER } from "./data/connection.ts";
import { MayAct } from "./data/may-act.ts";
import { isDenied, USER_KEY, useApiQuery } from "./data/queries.ts";
import { Frame } from "./frame.tsx";
import { Loaded } from "./parts/states.tsx";
import { Text } from "./parts/values.tsx";
import { SignInScreen } from "./sign-in/screen.tsx";
import { finishSignIn, idToken, signOut, watchOtherTabs } from "./sign-in/session.ts";
import { startPage } from "./start.tsx";

// The console as the stack serves it, behind the company's sign-in.

/** A reload leaves nothing in memory of the user who was signed in. */
const reload = (): void => location.reload();

function Account({ name }: { name: string }): VNode {
  const leave = (): void => {
    signOut();
    reload();
  };
  return (
    <>
      <Text>{name}</Text>
      <button type="button" onClick={leave}>
        Sign out
      </button>
    </>
  );
}

function Staff({ failure }: { failure: unknown }): VNode {
  const state = useApiQuery([USER_KEY], (api) => api.call("caller"));
  const caller = state.progress?.value;
  if (caller) {
    return (
      <MayAct.Provider value={caller.role === "operator"}>
        <App account={<Account name={caller.name} />} />
      </MayAct.Provider>
    );
  }
  return (
    <Frame place="entrance">
      {isDenied(state.error) ? (
        <SignInScreen refusal={state.error} failure={failure} />
      ) : (
        <Loaded state={state} what="who you are">
          {() => null}
        </Loaded>
      )}
    </Frame>
  );
}

const failure = await finishSignIn().catch((error: unknown) => error);
watchOtherTabs(reload);

startPage(
  {
    authorization: () => (idToken() ? `Bearer ${idToken()}` : ""),
    serverName: "The API",
    advice: {
      ...CONSOLE_ADVICE,
      "signed-out": { title: "Sign in again", remedy: "Nothing has changed." },
      "sign-in-down": { title: "The sign-in provider is down", remedy: "Try again later." },
      [NO_ANSWER]: { title: "The console did not answer", remedy: "Check your network, and try again." },
    },
  },
  // An open dialog outlives the sign-in, or its user would not learn that the action was refused.
  <DialogHost>
    <Staff failure={failure} />
  </DialogHost>,
);
