import "./no-eval.ts";
import { LINK_SCHEME } from "../../contract/console.ts";
import { CustomerPage } from "./customer/page.tsx";
import { NO_ANSWER, secretInAddress } from "./data/connection.ts";
import { startPage } from "./start.tsx";

// The page that a customer's link opens. Its secret stays in the address, and is stored nowhere.

const secret = secretInAddress();

// Another link that is pasted into this tab differs only in its fragment, so the browser would not load it.
addEventListener("hashchange", () => secretInAddress() !== secret && location.reload());

startPage(
  {
    authorization: () => `${LINK_SCHEME} ${secret ?? ""}`,
    serverName: "The server",
    // The API's own messages are written for operators, so none of them is shown.
    advice: {
      "too-many-requests": { detail: "This usage is being looked at too often. Wait a few seconds." },
      "invalid-request": { detail: "What you asked for cannot be looked up. Check what you typed." },
      [NO_ANSWER]: { detail: "The server gave no answer. Check your network." },
    },
    otherwise: { detail: "Something went wrong on our side." },
  },
  <CustomerPage />,
);
