import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { distinctBy } from "../../../base/collections.ts";
import { iso, parseDate } from "../../../base/time.ts";
import type { ApiClient } from "../../../contract/client.ts";
import type { LicenseOutlook } from "../../../contract/reports.ts";
import type { Block, Manual } from "../../../model/blocks/block.ts";
import { type Per, perId, withKey } from "../../../model/catalog/key.ts";
import { describeScope, type Scope, scopeKey } from "../../../model/usage/scope.ts";
import { caveatsOf, describeBlocking, describeUnblocking, scopeInLicense } from "../../../present/words.ts";
import { codeOf } from "../data/connection.ts";
import { Field, Segments, useFields } from "../parts/controls.tsx";
import { Text, Zone } from "../parts/values.tsx";
import { Action, DialogButton, type Outcome, Target } from "./dialog.tsx";

const OWNERS = [
  ["license", "The license"],
  ["consumer", "A consumer"],
  ["token", "A token"],
] as const;
type Owner = (typeof OWNERS)[number][0];

const MODELS = [
  ["all", "All models"],
  ["nexus", "One model"],
  ["group", "A group"],
] as const;
type Models = (typeof MODELS)[number][0];

/** Names a `per` in a choice. A field alone would not do if two of them have the same. */
function titleOf(per: Per, all: Per[]): string {
  return `One ${all.some((other) => other !== per && other.field === per.field) ? perId(per) : per.field}`;
}

interface BlockProps {
  scope: Scope;
  outlook: LicenseOutlook;
}

/** The form starts with `scope` filled in, and the user may change it. */
export function BlockDialog({ scope: start, outlook }: BlockProps): VNode {
  const { license, consumer = "", token = "", nexus = "", group = "", key } = start;
  const zone = outlook.timezone;
  const pers = distinctBy([...outlook.pers, ...(key ? [key] : [])], perId);
  const [owner, setOwner] = useState<Owner>(token ? "token" : consumer ? "consumer" : "license");
  const [models, setModels] = useState<Models>(nexus ? "nexus" : group ? "group" : "all");
  const [chosenPer, choosePer] = useState(key ? perId(key) : "");
  const per = pers.find((each) => perId(each) === chosenPer);
  const value = key?.value ?? "";
  const [fields, bind] = useFields({ consumer, token, nexus, group, value, note: "", message: "", until: "" });
  const whole: Scope = {
    license,
    ...(owner !== "license" && { [owner]: fields[owner] }),
    ...(models !== "all" && { [models]: fields[models] }),
  };
  const scope = per ? withKey(whole, per, fields.value) : whole;
  const isNamed = !Object.values(whole).includes("") && scope.key?.value !== "";
  // Each holds a scope's key, so that leave to shorten one block is not carried over to another.
  const [longerOn, setLongerOn] = useState<string | undefined>(undefined);
  const [shortensOn, setShortensOn] = useState<string | undefined>(undefined);
  const shorten = shortensOn === scopeKey(scope);

  async function apply(api: ApiClient): Promise<Outcome> {
    const { note, message } = fields;
    const end = parseDate(fields.until, zone);
    // A date that cannot be parsed is sent as typed, so that the API refuses it. Left out, the block would never end.
    const body = { scope, note, message, until: end === undefined ? fields.until : iso(end), shorten };
    const answer = await api.call("block", { body }).catch((error: unknown) => {
      if (codeOf(error) === "would-shorten") setLongerOn(scopeKey(scope));
      throw error;
    });
    return { sentence: describeBlocking(answer, zone), caveats: caveatsOf(answer, zone) };
  }

  return (
    <Action title="Block by hand" confirm="Block" isDangerous apply={apply}>
      <Segments<Owner> label="Who is blocked" choices={OWNERS} value={owner} onChoose={setOwner} />
      {owner !== "license" && <Field label={owner === "token" ? "Token" : "Consumer"} isId required {...bind(owner)} />}
      <Segments<Models> label="On which models" choices={MODELS} value={models} onChoose={setModels} />
      {models !== "all" && <Field label={models === "nexus" ? "Model" : "Group"} isId required {...bind(models)} />}
      {pers.length > 0 && (
        <Segments
          label="For whom"
          choices={[["", "Everyone"], ...pers.map((each) => [perId(each), titleOf(each, pers)] as const)]}
          value={chosenPer}
          onChoose={choosePer}
        />
      )}
      {per && <Field label={per.field} isId required {...bind("value")} />}
      <Field label="Note" required autofocus hint="Why. Whoever is refused does not see it." {...bind("note")} />
      <Field label="Message" placeholder="Optional" hint="What whoever is refused reads." {...bind("message")} />
      <Field
        label="Until"
        type="datetime-local"
        hint={`In ${zone}. Empty is until it is unblocked.`}
        {...bind("until")}
      />
      {isNamed && (
        <p>
          Every call of <Target name={scopeInLicense(scope)} /> will be refused from now on.
        </p>
      )}
      {longerOn === scopeKey(scope) && (
        <label class="check">
          <input type="checkbox" checked={shorten} onChange={() => setShortensOn(shorten ? undefined : longerOn)} />
          Replace its longer block
        </label>
      )}
    </Action>
  );
}

export function BlockButton({ scope, outlook }: BlockProps): VNode {
  return (
    <DialogButton dialog={<BlockDialog scope={scope} outlook={outlook} />} label={`Block ${describeScope(scope)}`}>
      Block…
    </DialogButton>
  );
}

function UnblockDialog({ scope, manual, zone }: { scope: Scope; manual: Manual; zone: string }): VNode {
  const [{ note }, bind] = useFields({ note: "" });

  async function apply(api: ApiClient): Promise<Outcome> {
    try {
      const ifStill = { note: manual.note, until: manual.until };
      const answer = await api.call("unblock", { body: { scope, note: note || undefined, ifStill } });
      return { sentence: describeUnblocking(answer), caveats: caveatsOf(answer, zone) };
    } catch (error) {
      // Somebody else removed the block first, or an earlier attempt did and its reply was lost.
      if (codeOf(error) === "not-found")
        return { sentence: "The manual block is gone already. Why blocked? tells whether another stands." };
      throw error;
    }
  }
  return (
    <Action title="Remove a manual block" confirm="Unblock" apply={apply}>
      <p>
        The manual block on <Target name={scopeInLicense(scope)} /> will be removed. Any other block stays.
      </p>
      <p>
        The block's note: <Text>{manual.note}</Text>
      </p>
      <Field
        label="Note"
        placeholder="Optional"
        hint="Why it is removed. It is kept in the history."
        {...bind("note")}
      />
    </Action>
  );
}

/** Renders nothing unless the scope has a manual block, since no other kind can be removed by hand. */
export function UnblockButton({ block, outranked }: { block: Block; outranked: Manual | undefined }): VNode | null {
  const zone = useContext(Zone);
  const manual = block.note === undefined ? outranked : { note: block.note, until: block.until };
  if (!manual) return null;
  return (
    <DialogButton
      dialog={<UnblockDialog scope={block.scope} manual={manual} zone={zone} />}
      label={`Unblock ${describeScope(block.scope)}`}
    >
      Unblock…
    </DialogButton>
  );
}
