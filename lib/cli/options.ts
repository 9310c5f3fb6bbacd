// `quota --help` loads this file, so it imports nothing.

export const DEV_PORT = 7410;
export const GATE_PORT = 7411;
export const CONSOLE_PORT = 7412;
export const HOSTED_CONSOLE_PORT = 7413;

export interface GlobalOptions {
  url?: string;
  json?: boolean;
}

/** A mistake in the command line. It ends the command with exit code 2 instead of 1. */
export class WrongUsage extends Error {}
