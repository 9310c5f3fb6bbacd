import type { ComponentChildren, VNode } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { useAddress } from "../address.ts";
import { Empty } from "./states.tsx";

export interface Column<T> {
  title: string;
  cell(row: T): ComponentChildren;
  /** `prose` takes the room that is left. The title of `buttons` is only read out. */
  kind?: "number" | "gauge" | "prose" | "buttons";
  /** The first click on the title sorts so, and the second reverses that. */
  order?: { first: "ascending" | "descending"; sort(rows: T[]): T[] };
}

interface TableProps<T> {
  label: string;
  rows: T[];
  columns: Column<T>[];
  empty: ComponentChildren;
  /** Only one page is in the document, however many rows there are. */
  pageSize?: number;
  /** The name of its page in the address, where a view has two long tables. */
  pageName?: string;
  footer?: ComponentChildren[];
}

/** Its order and its page are kept in the address. */
export function Table<T>({
  label,
  rows,
  columns,
  empty,
  pageSize = 50,
  pageName = "page",
  footer,
}: TableProps<T>): VNode {
  const { query, change } = useAddress();
  const table = useRef<HTMLTableElement>(null);
  const sortedBy = columns.find(({ title, order }) => order && title === query.sort);
  const isReversed = query.reverse !== undefined;
  // Columns may be made anew each time, and a title names its order.
  const sorted = useMemo(() => {
    const inOrder = sortedBy?.order?.sort(rows);
    return (isReversed ? inOrder?.toReversed() : inOrder) ?? rows;
  }, [rows, sortedBy?.title, isReversed]);
  if (rows.length === 0) return <Empty>{empty}</Empty>;

  const lastPage = Math.ceil(rows.length / pageSize);
  const page = Math.min(Math.max(1, Math.trunc(Number(query[pageName])) || 1), lastPage);
  const first = (page - 1) * pageSize;
  const shown = sorted.slice(first, first + pageSize);
  const turnTo = (next: number): void => {
    if (next < 1 || next > lastPage) return;
    change({ page: query.page, [pageName]: next === 1 ? undefined : String(next) });
    table.current?.tHead?.scrollIntoView({ block: "nearest" });
  };
  const cellsOf = (contentOf: (column: Column<T>, index: number) => ComponentChildren): VNode[] =>
    columns.map((column, index) => (
      <td key={index} class={column.kind} data-title={column.title}>
        {contentOf(column, index)}
      </td>
    ));

  return (
    <>
      <div class="scroller">
        <table ref={table} aria-label={label}>
          <thead>
            <tr>
              {columns.map((column, index) => (
                <Title key={index} column={column} isSorted={column === sortedBy} isReversed={isReversed} />
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row, index) => (
              <tr key={first + index}>{cellsOf(({ cell }) => cell(row))}</tr>
            ))}
          </tbody>
          {footer && (
            <tfoot>
              <tr>{cellsOf((_, index) => footer[index])}</tr>
            </tfoot>
          )}
        </table>
      </div>
      {lastPage > 1 && (
        <nav class="pager" aria-label={`Pages of ${label}`}>
          <span aria-live="polite">
            {`${(first + 1).toLocaleString("en-US")}–${(first + shown.length).toLocaleString("en-US")} of ${rows.length.toLocaleString("en-US")}`}
          </span>
          <button type="button" aria-disabled={page === 1} onClick={() => turnTo(page - 1)}>
            Previous
          </button>
          <button type="button" aria-disabled={page === lastPage} onClick={() => turnTo(page + 1)}>
            Next
          </button>
        </nav>
      )}
    </>
  );
}

const OPPOSITE = { ascending: "descending", descending: "ascending" } as const;

function Title<T>({
  column,
  isSorted,
  isReversed,
}: {
  column: Column<T>;
  isSorted: boolean;
  isReversed: boolean;
}): VNode {
  const { change } = useAddress();
  const { title, kind, order } = column;
  if (!order) {
    return (
      <th scope="col" class={kind}>
        <span class={kind === "buttons" ? "unseen" : undefined}>{title}</span>
      </th>
    );
  }
  const direction = isReversed ? OPPOSITE[order.first] : order.first;
  // The third click goes back to the table's own order.
  const next = !isSorted ? { sort: title } : isReversed ? {} : { sort: title, reverse: "true" };
  return (
    <th scope="col" class={kind} aria-sort={isSorted ? direction : "none"}>
      <button type="button" onClick={() => change({ sort: undefined, reverse: undefined, ...next })}>
        {title}
      </button>
    </th>
  );
}
