export const DEV_PORT = 7410;

export interface GlobalOptions {
  url?: string;
  json?: boolean;
}
export const CONSOLE_PORT = 7412;
