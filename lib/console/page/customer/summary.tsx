import Big from "big.js";
import type { VNode } from "preact";
import { distinctBy } from "../../../base/collections.ts";
import { formatDate } from "../../../base/format-date.ts";
import type { Customer, CustomerBalance, CustomerBlock, CustomerLimit } from "../../../contract/customer.ts";
import { isShortWindow } from "../../../model/blocks/block.ts";
import { amount } from "../../../present/words.ts";
import { useAddress } from "../address.ts";
import type { List, QueryState } from "../data/queries.ts";
import { Figure, Notice, Notices } from "../parts/layout.tsx";
import { Amount, Gauge, Text, Time } from "../parts/values.tsx";
import { REVOKED_KEYS, TOO_MANY_BLOCKS, toneOf } from "./blocks.tsx";
import { fullestFirst } from "./lists.ts";
import type { CustomerProps } from "./page.tsx";
import { describeLimit, explainBlock } from "./words.ts";

// Answers a customer's three questions: how much is left, when it renews or runs out, and why a key is refused.

const BLOCKS_EXPLAINED = 2;

export function Summary({ customer, blocks }: CustomerProps & { blocks: QueryState<List<CustomerBlock>> }): VNode {
  const list = blocks.progress?.isComplete ? blocks.progress.value : undefined;
  // The blocks on all calls come first. Two blocks may read alike, since a consumer is told little of some.
  const notices = [...customer.blocks, ...(list?.rows ?? [])].map((block) => ({
    tone: toneOf(block),
    sentence: Object.values(explainBlock(block, customer)).join(" "),
  }));
  const distinct = distinctBy(notices, ({ sentence }) => sentence);
  const { withChanges } = useAddress();
  return (
    <>
      <div class="figures two">
        <Allowance customer={customer} />
      </div>
      <section class="explained" aria-label="Refused calls">
        {distinct.slice(0, BLOCKS_EXPLAINED).map(({ tone, sentence }) => (
          <Notices key={sentence} tone={tone} sentences={[sentence]} />
        ))}
        {distinct.length > BLOCKS_EXPLAINED && (
          <a href={withChanges({ view: "blocks", search: undefined })}>See the other blocks</a>
        )}
        {list && distinct.length === 0 && <NoBlock isTruncated={list.isTruncated} customer={customer} />}
        {blocks.error && <Notices tone="warning" sentences={["Cannot check now which keys are blocked."]} />}
      </section>
    </>
  );
}

/** A consumer is not shown a block on an end user of the whole license, or on a token that has made no call yet. */
function NoBlock({ isTruncated, customer }: { isTruncated: boolean | undefined; customer: Customer }): VNode {
  if (isTruncated) return <Notice tone="plain">{TOO_MANY_BLOCKS}</Notice>;
  if (customer.isWholeLicense) return <Notice tone="good">No key is blocked. {REVOKED_KEYS}</Notice>;
  return (
    <Notice tone="plain">
      No block names your account, or a key that it has used. If a call is refused all the same, its reply says why.
    </Notice>
  );
}

const SHARED = "Limits that you share with others may stop calls sooner.";

const leftOf = ({ limit, used = "0", reached }: CustomerLimit): Big => (reached ? Big(0) : Big(limit).minus(used));

/**
 * The limit that says how much is left, if the balance does not. With a cap, that is a lower limit on the period's
 * units. Without one, it is the limit nearest to being reached, but no rate limit. One that refuses comes before one
 * that slows.
 */
function bindingLimit({ balance, limits }: Customer): CustomerLimit | undefined {
  const left = balance?.left ?? undefined;
  const binds = (limit: CustomerLimit): boolean =>
    left === undefined
      ? limit.interval !== undefined && !isShortWindow(limit.interval)
      : limit.interval === "quota" && limit.meter === "aToken" && !limit.throttles && leftOf(limit).lt(left);
  const binding = fullestFirst(limits.filter(binds));
  return binding.find(({ throttles }) => !throttles) ?? binding[0];
}

function Allowance({ customer }: CustomerProps): VNode | null {
  const { balance, blocks, isWholeLicense, today } = customer;
  const limit = bindingLimit(customer);
  if (balance && !limit) return <BalanceFigures balance={balance} today={today} />;
  if (isWholeLicense && !balance) return <Figure label="Left">No active allowance</Figure>;
  // What is left of a consumer's own limit would mislead while its whole license is blocked.
  if (blocks.some(({ of }) => of === "license")) return null;
  if (limit) return <LimitFigures limit={limit} remark={isWholeLicense ? undefined : SHARED} />;
  return (
    <Figure label="Left" note="Limits that you share with others may still apply.">
      No overall limit of your own
    </Figure>
  );
}

function UsedOf({ used, limit, of }: { used: string; limit: string; of: string }): VNode {
  return (
    <>
      <Gauge used={used} limit={limit} />
      {amount(used)} of {amount(limit)} <Text>{of}</Text> used
    </>
  );
}

function LimitFigures({ limit, remark }: { limit: CustomerLimit; remark: string | undefined }): VNode {
  const { used = "0", reached, resetsAt = null, interval } = limit;
  const note = (
    <>
      <UsedOf used={used} limit={limit.limit} of={describeLimit(limit)} />
      <div>{remark}</div>
    </>
  );
  return (
    <>
      <Figure label="Left of your limit" tone={reached ? "bad" : "plain"} note={note}>
        <Amount value={leftOf(limit).toFixed()} />
      </Figure>
      <Figure label={interval === "quota" ? "Period ends" : "Renews"}>
        <Time at={resetsAt} />
      </Figure>
    </>
  );
}

function describeOverage({ overage, allowedOverage }: CustomerBalance): string | undefined {
  if (allowedOverage === "0") return undefined;
  const used = `${amount(overage)} used`;
  return allowedOverage === "unlimited"
    ? `After that, calls go on as extra usage: ${used}`
    : `After that, ${amount(allowedOverage)} extra units are allowed: ${used}`;
}

function BalanceFigures({ balance, today }: { balance: CustomerBalance; today: string }): VNode {
  const { limit, left, overage, allowedOverage, exceeded, runsOutOn, renews, periodEndsAt } = balance;
  // Allowed overage has its own line. Counted here too, it would overfill the gauge though a top-up has units left.
  const used = allowedOverage === "0" ? balance.used : Big(balance.used).minus(overage).toFixed();
  const use =
    limit === null ? `${amount(used)} units used this period` : <UsedOf used={used} limit={limit} of="units" />;
  const extra = <div>{describeOverage(balance)}</div>;
  const end = renews ? "Renews" : "Period ends";
  const runsOut = left !== "0" && runsOutOn;
  return (
    <>
      <Figure label="Units left" tone={exceeded ? "bad" : left === "0" ? "warning" : "plain"} note={[use, extra]}>
        {left === null ? "No cap" : <Amount value={left} />}
      </Figure>
      {runsOut ? (
        <Figure
          label="Runs out"
          tone="warning"
          note={
            <>
              At the present rate, or as a top-up expires. {end} <Time at={periodEndsAt} />
            </>
          }
        >
          {runsOut === today ? "Today" : formatDate(runsOut, "day")}
        </Figure>
      ) : (
        <Figure label={end} note={<Time at={periodEndsAt} />}>
          <Time at={periodEndsAt} style="day" />
        </Figure>
      )}
    </>
  );
}
