import { createContext } from "preact";

/** False for a user who may only read. The server refuses their changes anyway, so the page does not offer any. */
export const MayAct = createContext(true);
