import { counted } from "../../present/words.ts";
import { connect } from "../connect.ts";
import { TOKEN_REPORTS } from "../logs/kinds.ts";
import { sendLog } from "../logs/send.ts";
import type { GlobalOptions } from "../options.ts";
import { print, show } from "../output.ts";

export async function importTokens(options: GlobalOptions, file: string): Promise<void> {
  const api = connect(options);
  let recorded = 0;
  const rejected = await sendLog(file, TOKEN_REPORTS, async (rows) => {
    const result = await api.call("importTokens", { body: { rows } });
    recorded += result.recorded;
    return result.rejected;
  });
  show(options, { recorded, rejected }, () =>
    print(`${counted(recorded, "report")} recorded, ${counted(rejected.count, "bad row")}.`),
  );
}
