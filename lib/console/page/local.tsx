import "./no-eval.ts";
import { type ConsoleProblem, SECRET_NAME } from "../../contract/console.ts";
import { DialogHost } from "./actions/dialog.tsx";
import { App, CONSOLE_ADVICE } from "./app.tsx";
import { type Advice, NO_ANSWER, secretInAddress } from "./data/connection.ts";
import { refetchAll } from "./data/queries.ts";
import { startPage } from "./start.tsx";

// The page of `quota console`. Its secret is kept in local storage, so that a reload or a new tab has it. A cookie
// would also go to every other port of this machine.

const ADVICE: Partial<Record<ConsoleProblem | typeof NO_ANSWER, Advice>> = {
  "wrong-secret": {
    title: "This page is locked",
    remedy: "Open the address that quota console printed when it last started. This page then opens by itself.",
  },
  credentials: {
    title: "Your AWS credentials need renewing",
    remedy:
      "Sign in again, as with aws sso login, and try again. If they came from environment variables, start the console anew.",
  },
  "read-only": {
    title: "Your access is read-only",
    remedy: "Nothing has changed. Ask an administrator to do it, or for the administrator's policy.",
  },
  unreachable: {
    title: "The API is out of reach",
    remedy: "Try again. If it has never answered, check the network and the API's address.",
  },
  [NO_ANSWER]: {
    title: "The console did not answer",
    detail: "The console's server on this machine gave no answer.",
    remedy: "If it has stopped, run quota console again, and open the address that it prints.",
  },
};

/** Moves a secret out of the address, so that the address can be shared. */
function takeSecret(): void {
  const secret = secretInAddress();
  if (secret === undefined) return;
  localStorage.setItem(SECRET_NAME, secret);
  history.replaceState(null, "", location.pathname + location.search);
  refetchAll();
}

takeSecret();
addEventListener("hashchange", takeSecret);
addEventListener("storage", ({ key }) => key === SECRET_NAME && refetchAll());

startPage(
  {
    authorization: () => `Bearer ${localStorage.getItem(SECRET_NAME) ?? ""}`,
    serverName: "The API",
    advice: { ...CONSOLE_ADVICE, ...ADVICE },
  },
  <DialogHost>
    <App />
  </DialogHost>,
);
