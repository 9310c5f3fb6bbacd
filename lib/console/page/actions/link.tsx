import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ApiClient } from "../../../contract/client.ts";
import type { LicenseOutlook } from "../../../contract/reports.ts";
import { DEFAULT_LINK_DAYS, type LinkView } from "../../../contract/routes/links.ts";
import { describeLinked, formatTime } from "../../../present/words.ts";
import { codeOf } from "../data/connection.ts";
import { Field, Segments, useFields } from "../parts/controls.tsx";
import { Text } from "../parts/values.tsx";
import { Action, type Outcome, Target } from "./dialog.tsx";

const SUBJECTS = [
  ["license", "The whole license"],
  ["consumer", "One consumer"],
] as const;

function Address({ url }: { url: string }): VNode {
  const [isCopied, setCopied] = useState(false);
  return (
    <div class="copyable">
      <input
        readOnly
        aria-label="The link's address"
        value={url}
        onFocus={({ currentTarget }) => currentTarget.select()}
      />
      <button type="button" onClick={() => navigator.clipboard.writeText(url).then(() => setCopied(true))}>
        {isCopied ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

export function LinkDialog({ outlook: { license, timezone } }: { outlook: LicenseOutlook }): VNode {
  // An empty field must not stand for the whole license, or a slip would give a consumer the others' usage.
  const [subject, setSubject] = useState<(typeof SUBJECTS)[number][0]>("license");
  const [fields, bind] = useFields({ consumer: "", days: String(DEFAULT_LINK_DAYS) });
  const consumer = subject === "consumer" ? fields.consumer : undefined;

  async function apply(api: ApiClient): Promise<Outcome> {
    const body = { consumer, days: Number(fields.days) || 0 };
    const { id, url, expiresAt } = await api.call("link", { params: { id: license }, body });
    return {
      sentence: `Link ${id} shows ${describeLinked(consumer)} until ${formatTime(expiresAt, timezone)}. Its address is not shown again.`,
      result: <Address url={url} />,
    };
  }

  return (
    <Action
      title="Make a link"
      confirm="Make the link"
      ifUnanswered="A link may have been made, but nobody has its address. Trying again is safe."
      apply={apply}
    >
      <p>
        Whoever has the link sees the usage of <Target name={license} />, with no sign-in. They can change nothing.
      </p>
      <Segments label="What it shows" choices={SUBJECTS} value={subject} onChoose={setSubject} />
      {subject === "consumer" && <Field label="Consumer" required isId {...bind("consumer")} />}
      <Field label="Days" required hint="How long it works." {...bind("days")} />
    </Action>
  );
}

export function UnlinkDialog({ license, link }: { license: string; link: LinkView }): VNode {
  async function apply(api: ApiClient): Promise<Outcome> {
    await api.call("unlink", { params: { id: license, link: link.id } }).catch((error: unknown) => {
      // Somebody else revoked it first, or an earlier attempt did and its reply was lost.
      if (codeOf(error) !== "not-found") throw error;
    });
    return { sentence: `Link ${link.id} no longer works.` };
  }
  return (
    <Action title="Revoke a link" confirm="Revoke" isDangerous apply={apply}>
      <p>
        Link <Target name={link.id} />, to <Text>{describeLinked(link.consumer)}</Text>, stops working at once. This
        cannot be undone.
      </p>
    </Action>
  );
}
