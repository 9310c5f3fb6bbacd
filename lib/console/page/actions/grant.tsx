import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Refusal } from "../../../base/refusal.ts";
import type { GrantView } from "../../../contract/balances.ts";
import type { ApiClient } from "../../../contract/client.ts";
import type { LicenseOutlook } from "../../../contract/reports.ts";
import { readTypedAmount } from "../../../present/typed-amount.ts";
import { amount, caveatsOf, describeGranting, describeRevoking, whyGrantsIdle } from "../../../present/words.ts";
import { isRefusal } from "../data/connection.ts";
import { Field, useFields } from "../parts/controls.tsx";
import { Notices } from "../parts/layout.tsx";
import { Amount, Text } from "../parts/values.tsx";
import { Action, type Outcome, Target } from "./dialog.tsx";
import { type SentGrant, setUnansweredGrant, unansweredGrant } from "./unanswered-grant.ts";

function describeUnanswered({ id, aToken }: SentGrant): string {
  return `Your grant of ${amount(aToken)} aToken got no answer. If it was made, Grants lists it as ${id}. Filled in just as before, it is made only once.`;
}

export function GrantDialog({ outlook }: { outlook: LicenseOutlook }): VNode {
  const { license, timezone, today, quota } = outlook;
  const [newId] = useState(`grant-${today}-${crypto.randomUUID().slice(0, 8)}`);
  const [earlier] = useState(() => unansweredGrant(license));
  const [fields, bind] = useFields({ id: "", aToken: "", note: "", from: "", until: "", priority: "" });
  const typed = readTypedAmount(fields.aToken, navigator.languages);
  const whyIdle = [whyGrantsIdle(license, quota) ?? []].flat();

  async function apply(api: ApiClient): Promise<Outcome> {
    if ("fault" in typed) throw new Refusal("invalid-request", typed.fault);
    const { id: ownId, ...asked } = { ...fields, aToken: typed.amount, priority: fields.priority || undefined };
    const terms = JSON.stringify(asked);
    const id = ownId || (earlier?.terms === terms ? earlier.id : newId);
    const before = unansweredGrant(license);
    setUnansweredGrant(license, { id, aToken: asked.aToken, terms });
    const made = await api
      .call("grant", { params: { id: license }, body: { id, ...asked } })
      .catch((error: unknown) => {
        if (isRefusal(error)) setUnansweredGrant(license, before);
        throw error;
      });
    setUnansweredGrant(license, undefined);
    return { sentence: describeGranting(license, made, timezone), caveats: [...whyIdle, ...caveatsOf(made, timezone)] };
  }

  return (
    <Action
      title="Make a grant"
      confirm={"amount" in typed ? `Grant ${amount(typed.amount)} aToken` : "Grant"}
      apply={apply}
    >
      <p>
        A top-up or credit for <Target name={license} />. It lifts no block but Quota exceeded. It can be revoked later,
        but what it has paid stays paid.
      </p>
      <Notices tone="warning" sentences={[...whyIdle, ...(earlier ? [describeUnanswered(earlier)] : [])]} />
      <Field label="Amount of aToken" required hint="Such as 1,500,000 or 1.5M." {...bind("aToken")} />
      <Field label="Note" required hint="Why. It is kept in the history." {...bind("note")} />
      <div class="pair">
        <Field label="From" type="date" hint="Empty is now." {...bind("from")} />
        <Field label="Until" type="date" hint="Excluded. Empty is never." {...bind("until")} />
      </div>
      <p class="hint">Days start at midnight in {timezone}.</p>
      <div class="pair">
        <Field label="Id" placeholder="Automatic" hint="An id is granted only once." {...bind("id")} />
        <Field label="Priority" placeholder="0" hint="The lowest pays first." {...bind("priority")} />
      </div>
    </Action>
  );
}

export function RevokeDialog({
  outlook: { license, timezone },
  grant,
}: {
  outlook: LicenseOutlook;
  grant: GrantView;
}): VNode {
  const [body, bind] = useFields({ note: "" });
  const apply = async (api: ApiClient): Promise<Outcome> => ({
    sentence: describeRevoking(await api.call("revoke", { params: { id: license, grant: grant.id }, body }), timezone),
  });
  return (
    <Action title="Revoke a grant" confirm="Revoke" isDangerous apply={apply}>
      <p>
        Grant <Target name={grant.id} /> of <Text>{license}</Text> stops paying from now, which cannot be undone.
      </p>
      <p>
        It has paid <Amount value={grant.spent} /> of its <Amount value={grant.aToken} /> aToken, and that stays paid.
        If nothing else is left to pay, the license may be blocked at once.
      </p>
      <Field label="Note" placeholder="Optional" hint="Why. It is kept in the history." {...bind("note")} />
    </Action>
  );
}
