import type { VNode } from "preact";
import type { ApiClient } from "../../../../contract/client.ts";
import { LINKS_ARE_OFF, type LinkView } from "../../../../contract/routes/links.ts";
import { describeLinked } from "../../../../present/words.ts";
import { DialogButton } from "../../actions/dialog.tsx";
import { LinkDialog, UnlinkDialog } from "../../actions/link.tsx";
import { accumulatePages, type List, useApiQuery } from "../../data/queries.ts";
import { actionsColumn, timeColumn } from "../../parts/columns.tsx";
import { type Column, ListPanel } from "../../parts/table.tsx";
import { Text } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

async function* readLinks(api: ApiClient, id: string): AsyncGenerator<List<LinkView> & { enabled: boolean }> {
  for await (const { rows, lastPage } of accumulatePages(api.pages("listLinks", { params: { id } })))
    yield { rows, enabled: lastPage.enabled, warning: lastPage.enabled ? undefined : LINKS_ARE_OFF };
}

function linkColumns(license: string): Column<LinkView>[] {
  return [
    {
      title: "Link",
      kind: "prose",
      cell: ({ id, by }) => (
        <>
          {id}
          <small>
            by <Text>{by}</Text>
          </small>
        </>
      ),
    },
    { title: "Shows", kind: "prose", cell: ({ consumer }) => <Text>{describeLinked(consumer)}</Text> },
    timeColumn("Made", ({ createdAt }) => createdAt),
    timeColumn("Expires", ({ expiresAt }) => expiresAt),
    actionsColumn((link) => (
      <DialogButton dialog={<UnlinkDialog license={license} link={link} />} label={`Revoke ${link.id}`}>
        Revoke…
      </DialogButton>
    )),
  ];
}

export function Links({ outlook }: LicenseProps): VNode {
  const { license } = outlook;
  const state = useApiQuery(["links", license], (api) => readLinks(api, license));
  return (
    <ListPanel
      title="Links"
      hint="Addresses at which the customer sees their own usage."
      tools={
        state.progress?.value.enabled && (
          <DialogButton dialog={<LinkDialog outlook={outlook} />}>New link…</DialogButton>
        )
      }
      state={state}
      columns={linkColumns(license)}
      keyOf={({ id }) => id}
      empty="There are no links."
    />
  );
}
