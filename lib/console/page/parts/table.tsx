import type { ComponentChildren, VNode } from "preact";
import { useContext, useMemo, useRef } from "preact/hooks";
import { type Query, useAddress } from "../address.ts";
import { MayAct } from "../data/may-act.ts";
import type { List, QueryState } from "../data/queries.ts";
import { Notice, Notices, Panel } from "./layout.tsx";
import { Empty, LeftOutNotices, Loaded } from "./states.tsx";

export interface Column<T> {
  title: string;
  cell(row: T): ComponentChildren;
  /** A `prose` column takes the spare width. The title of a `buttons` column is only for screen readers. */
  kind?: "number" | "gauge" | "prose" | "buttons";
  /** How a click on the title sorts the rows. A second click reverses the order. */
  order?: { first: "ascending" | "descending"; sort(rows: T[]): T[] };
}

interface TableProps<T> {
  label: string;
  rows: T[];
  columns: Column<T>[];
  /** Identifies a row that has a button. Without it, a refresh could put another row's button under the focus. */
  keyOf?: ((row: T) => string) | undefined;
  /** What to say if there are no rows. */
  empty?: ComponentChildren;
  /** Only one page of rows is rendered, so that a long list stays fast. */
  pageSize?: number;
  /** The address parameter that holds the page number. Two tables in one view need different names. */
  pageName?: string;
  footer?: ComponentChildren[];
}

/** A sortable, paged table, which keeps its sort order and page number in the address. */
export function Table<T>({
  label,
  rows,
  columns: allColumns,
  keyOf,
  empty,
  pageSize = 50,
  pageName = "page",
  footer,
}: TableProps<T>): VNode {
  const { query, change } = useAddress();
  const mayAct = useContext(MayAct);
  const columns = allColumns.filter(({ kind }) => mayAct || kind !== "buttons");
  const table = useRef<HTMLTableElement>(null);
  const sortedBy = columns.find(({ title, order }) => order && title === query.sort);
  const isReversed = query.reverse !== undefined;
  // This depends on the title, not the column: callers may rebuild their columns, and each render would sort again.
  const sorted = useMemo(() => {
    const inOrder = sortedBy?.order?.sort(rows);
    return (isReversed ? inOrder?.toReversed() : inOrder) ?? rows;
  }, [rows, sortedBy?.title, isReversed]);
  if (rows.length === 0) return <Empty>{empty}</Empty>;

  const lastPage = Math.ceil(rows.length / pageSize);
  const page = Math.min(Math.max(1, Math.trunc(Number(query[pageName])) || 1), lastPage);
  const first = (page - 1) * pageSize;
  const shown = sorted.slice(first, first + pageSize);
  const goToPage = (next: number): void => {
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
                <Title key={index} column={column} />
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row, index) => (
              <tr key={keyOf?.(row) ?? first + index}>{cellsOf(({ cell }) => cell(row))}</tr>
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
          <button type="button" aria-disabled={page === 1} onClick={() => goToPage(page - 1)}>
            Previous
          </button>
          <button type="button" aria-disabled={page === lastPage} onClick={() => goToPage(page + 1)}>
            Next
          </button>
        </nav>
      )}
    </>
  );
}

const OPPOSITE = { ascending: "descending", descending: "ascending" } as const;

function Title<T>({ column: { title, kind, order } }: { column: Column<T> }): VNode {
  const { query, change } = useAddress();
  if (!order) {
    return (
      <th scope="col" class={kind}>
        <span class={kind === "buttons" ? "visually-hidden" : undefined}>{title}</span>
      </th>
    );
  }
  const isSorted = query.sort === title;
  const isReversed = query.reverse !== undefined;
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

interface ListPanelProps<T> extends Pick<TableProps<T>, "columns" | "keyOf" | "pageSize"> {
  title: string;
  /** Names the list in messages. The default is "the" and the title. */
  what?: string;
  hint: ComponentChildren;
  tools?: ComponentChildren;
  state: QueryState<List<T>>;
  /** Filters and orders the rows, given the address's parameters. */
  select?(rows: T[], query: Query): T[];
  /** What to say if the list has no rows. */
  empty: string;
  /** What to say if `select` has kept none of the rows. */
  noMatch?: string;
  /** What to say if the list has more rows than were read. */
  truncated?: string;
}

/** A panel with one table, which fills as the pages of a list arrive. */
export function ListPanel<T>(props: ListPanelProps<T>): VNode {
  const { title, hint, tools, state, columns, keyOf, select, pageSize, empty, noMatch, truncated } = props;
  const { query, withChanges } = useAddress();
  const all = state.progress?.value.rows ?? [];
  // The address without its page number is the dependency, so that turning a page does not filter and sort again.
  const rows = useMemo(() => select?.(all, query) ?? all, [all, select, withChanges({})]);
  const ifNone = all.length === 0 ? empty : noMatch;
  return (
    <Panel title={title} hint={hint} tools={tools}>
      <Loaded state={state} what={props.what ?? `the ${title.toLowerCase()}`}>
        {({ unreadable, isTruncated, warning }) => (
          <>
            <LeftOutNotices unreadable={unreadable} />
            <Notices tone="warning" sentences={warning ? [warning] : []} />
            {isTruncated && <Notice tone="plain">{truncated}</Notice>}
            <Table label={title} rows={rows} columns={columns} keyOf={keyOf} pageSize={pageSize} empty={ifNone} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
