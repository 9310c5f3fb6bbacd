import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { ApiClient } from "../../../contract/client.ts";
import { type Cell, FOR_SPREADSHEETS } from "../../../present/csv.ts";
import { pluralize } from "../../../present/words.ts";
import { adviceFor, openApi } from "../data/connection.ts";
import { Text } from "./values.tsx";

/** The header, and then the rows. */
type Records = Iterable<Cell[]> | AsyncIterable<Cell[]>;

const RECORDS_AT_ONCE = 2000;
const SAVED_WITHIN_MS = 60_000;

/** Makes a CSV as the command line does. It pauses now and then, or a long file would freeze the page. */
async function csvOf(records: Records, onProgress: (rows: number) => void): Promise<Blob> {
  // Most visits save no file, so this part of the script is loaded only now.
  const { stringify } = await import("csv-stringify/browser/esm/sync");
  const parts: Blob[] = [];
  const waiting: Cell[][] = [];
  const flush = (): unknown =>
    parts.push(new Blob([stringify(waiting.splice(0), { ...FOR_SPREADSHEETS, bom: parts.length === 0 })]));
  for await (const record of records) {
    if (waiting.push(record) < RECORDS_AT_ONCE) continue;
    flush();
    onProgress(parts.length * RECORDS_AT_ONCE);
    await new Promise((resume) => setTimeout(resume));
  }
  flush();
  return new Blob(parts, { type: "text/csv" });
}

function saveFile(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVED_WITHIN_MS);
}

interface CsvButtonProps {
  name: string;
  /** The button is disabled until this is given, because a file of a half-read list would look complete. */
  records: ((api: ApiClient) => Records) | undefined;
}

export function CsvButton({ name, records }: CsvButtonProps): VNode {
  const [saved, setSaved] = useState<number | undefined>(undefined);
  const [failure, setFailure] = useState<string | undefined>(undefined);
  const [leaving] = useState(() => new AbortController());
  useEffect(() => () => leaving.abort(), [leaving]);
  const save = (): void => {
    if (!records || saved !== undefined) return;
    setSaved(0);
    setFailure(undefined);
    void csvOf(records(openApi(leaving.signal)), setSaved)
      .then(
        (content) => saveFile(name, content),
        (error: unknown) => setFailure(adviceFor(error).detail),
      )
      .finally(() => setSaved(undefined));
  };
  return (
    <>
      {failure && (
        <span class="caution" role="alert">
          Nothing was saved. <Text>{failure}</Text>
        </span>
      )}
      <button type="button" disabled={!records} onClick={save}>
        {saved === undefined ? "Download CSV" : `Saving… ${saved > 0 ? pluralize(saved, "row") : ""}`}
      </button>
    </>
  );
}
