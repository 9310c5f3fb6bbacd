export const DEV_PORT = 7410;
export const CONSOLE_PORT = 7412;

export interface GlobalOptions {
  url?: string;
  json?: boolean;
}
