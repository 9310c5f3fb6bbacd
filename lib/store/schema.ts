// What the code and the stack's definition must agree on.

export const RECEIVERS = ["tms", "middleware"] as const;
export type Receiver = (typeof RECEIVERS)[number];

export const DUE_INDEX = "due";
export const UNSENT_INDEX = "unsent";
