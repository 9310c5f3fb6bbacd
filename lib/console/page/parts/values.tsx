import Big from "big.js";
import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext } from "preact/hooks";
import { type DateStyle, formatDate } from "../../../base/format-date.ts";
import type { Block, Manual } from "../../../model/blocks/block.ts";
import { describeScope, type Scope } from "../../../model/usage/scope.ts";
import { roundedAverage } from "../../../present/overview.ts";
import { printable } from "../../../present/printable.ts";
import { amount, ENDED_BY, percentOf, signed } from "../../../present/words.ts";
import { licenseAddress, useAddress } from "../address.ts";

export type Tone = "good" | "warning" | "bad" | "plain";

/**
 * Shows text that users wrote, such as an id or a note. `bdi` keeps right-to-left text from reordering its neighbours.
 */
export function Text({ children }: { children: string }): VNode {
  return <bdi>{printable(children)}</bdi>;
}

export function Nothing(): VNode {
  return <span class="faint">–</span>;
}

export function Amount({ value, isSigned }: { value: string | null | undefined; isSigned?: boolean }): VNode {
  if (value === null || value === undefined) return <Nothing />;
  // An amount that is too long for its line may break, but only between groups of digits.
  const groups = (isSigned ? signed(value) : amount(value)).split(/(?<=[,.])/);
  return (
    <span class="amount">{groups.flatMap((group, index) => (index === 0 ? group : [<wbr key={index} />, group]))}</span>
  );
}

/** The zone that times are shown in. */
export const Zone = createContext("UTC");

/** Shows a time in the zone of the `Zone` context, or `otherwise` if `at` is null. */
export function Time({
  at,
  otherwise,
  style = "moment",
}: {
  at: string | null;
  otherwise?: string;
  style?: DateStyle;
}): VNode {
  const zone = useContext(Zone);
  if (at === null) return otherwise ? <span class="nowrap untimed">{otherwise}</span> : <Nothing />;
  return (
    <time dateTime={at} title={at}>
      {formatDate(at, style, zone)}
    </time>
  );
}

export function LicenseLink({ id, name = id, view }: { id: string; name?: string | undefined; view?: string }): VNode {
  return (
    <a href={licenseAddress(id, { view })}>
      <Text>{name}</Text>
    </a>
  );
}

export function CallsLink({ href, children }: { href: string; children: ComponentChildren }): VNode {
  return (
    <a href={href} title="Show its calls">
      {children}
    </a>
  );
}

/** A token's name links to its calls. */
export function ScopeName({ scope }: { scope: Scope }): VNode {
  const { license, token, nexus } = scope;
  const { from, through } = useAddress().query;
  const name = <Text>{describeScope(scope)}</Text>;
  if (!token) return name;
  return <CallsLink href={licenseAddress(license, { view: "calls", from, through, token, nexus })}>{name}</CallsLink>;
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

const ACTIONS = {
  block: { word: "Blocked", tone: "bad" },
  throttle: { word: "Throttled", tone: "warning" },
  monitor: { word: "Monitored", tone: "plain" },
} as const;

export function BlockBadge({ block: { action, reason } }: { block: Block }): VNode {
  return <Badge tone={ACTIONS[action].tone}>{`${ACTIONS[action].word} · ${reason}`}</Badge>;
}

/** Says what ends a block that has no `until`. */
export function NoEnd({ block }: { block: Block }): VNode {
  return (
    <span class="untimed">
      No end<small>{ENDED_BY[block.reason]}</small>
    </span>
  );
}

export function OutrankedManual({ manual }: { manual: Manual | undefined }): VNode | null {
  if (!manual) return null;
  return (
    <small>
      Also blocked by hand until <Time at={manual.until} otherwise="it is unblocked" />: <Text>{manual.note}</Text>
    </small>
  );
}

/** A bar that is filled to `share`, from 0 to 1. A float is exact enough for drawing. */
export function Bar({ share, tone = "plain" }: { share: number; tone?: Tone }): VNode {
  return (
    <span class={`bar ${tone}`} aria-hidden="true">
      <span style={{ width: `${Math.max(0, Math.min(1, share)) * 100}%` }} />
    </span>
  );
}

const NEARLY_FULL_PERCENT = 80;

/** The share of a limit that is used, as a float for sorting. A limit of 0 counts as full. */
export function fullness(used: string, limit: string): number {
  return limit === "0" ? 1 : Number(used) / Number(limit);
}

export function Gauge({ used, limit }: { used: string; limit: string }): VNode {
  if (used === "0" && limit === "0") return <span class="faint">No funds</span>;
  const percent = percentOf(used, limit);
  const tone = percent >= 100 ? "bad" : percent >= NEARLY_FULL_PERCENT ? "warning" : "plain";
  return (
    <span class="gauge">
      <Bar share={percent / 100} tone={tone} />
      <span>{percent.toLocaleString("en-US")}%</span>
    </span>
  );
}

/** Shows a part's share of a whole, as a bar and a percentage. */
export function Share({ part, whole }: { part: string; whole: string }): VNode {
  const share = Number(whole) > 0 ? Number(part) / Number(whole) : 0;
  return (
    <span class="gauge">
      <Bar share={share} />
      <span>{(share * 100).toFixed(1)}%</span>
    </span>
  );
}

const WHOLE_FROM = 1000;

/** Rounds an average or a projection. From 1,000 up, it shows no fraction. */
export function estimate(exact: string): string {
  const amount = new Big(exact);
  return amount.abs().lt(WHOLE_FROM) ? roundedAverage(exact) : amount.round().toFixed();
}
