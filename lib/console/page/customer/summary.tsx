import Big from "big.js";
import type { VNode } from "preact";
import { formatDate } from "../../../base/format-date.ts";
import type { Customer, CustomerBalance, CustomerLimit } from "../../../contract/customer.ts";
import { amount, pluralize } from "../../../present/words.ts";
import { useAddress } from "../address.ts";
import { Figure, Notices } from "../parts/layout.tsx";
import { Amount, fullness, Gauge, Text, Time } from "../parts/values.tsx";
import { severestFirst, toneOf } from "./blocks.tsx";
import type { CustomerProps } from "./page.tsx";
import { describeLimit, explainBlock } from "./words.ts";

// Answers a customer's three questions: how much is left, when it renews or runs out, and why a key is refused.

const BLOCKS_EXPLAINED = 2;

export function Summary({ customer, blocks }: CustomerProps): VNode {
  const known = severestFirst(blocks.progress?.isComplete ? blocks.progress.value.rows : customer.blocks);
  const { withChanges } = useAddress();
  const more = known.length - BLOCKS_EXPLAINED;
  return (
    <>
      <div class="figures two">
        <Allowance customer={customer} />
      </div>
      <section class="explained" aria-label="Refused calls">
        {known.slice(0, BLOCKS_EXPLAINED).map((block, index) => (
          <Notices
            key={index}
            tone={toneOf(block)}
            sentences={[Object.values(explainBlock(block, customer)).join(" ")]}
          />
        ))}
        {more > 0 && (
          <a href={withChanges({ view: "blocks", search: undefined })}>See {pluralize(more, "more block")}</a>
        )}
        {known.length === 0 && blocks.progress?.isComplete && (
          <Notices tone="good" sentences={["No key is blocked."]} />
        )}
        {blocks.error && <Notices tone="warning" sentences={["Cannot check now which keys are blocked."]} />}
      </section>
    </>
  );
}

/** With no balance to show, the limit that is nearest to being reached says how much is left. */
function Allowance({ customer: { balance, limits, isWholeLicense, today } }: { customer: Customer }): VNode {
  const counted = limits.flatMap(({ used, ...limit }) => (used === undefined ? [] : { ...limit, used }));
  const [fullest] = counted.sort((a, b) => fullness(b.used, b.limit) - fullness(a.used, a.limit));
  if (isWholeLicense && !balance) return <Figure label="Left">No active allowance</Figure>;
  if (fullest && !balance?.limit) return <LimitFigures limit={fullest} />;
  if (balance) return <BalanceFigures balance={balance} today={today} />;
  return (
    <Figure label="Left" note="Your calls draw on an allowance that you share with others.">
      No limit of your own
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

function LimitFigures({ limit }: { limit: CustomerLimit & { used: string } }): VNode {
  const { used, reached, resetsAt = null, interval } = limit;
  return (
    <>
      <Figure
        label="Left"
        tone={reached ? "bad" : "plain"}
        note={<UsedOf used={used} limit={limit.limit} of={describeLimit(limit)} />}
      >
        <Amount value={reached ? "0" : new Big(limit.limit).minus(used).toFixed()} />
      </Figure>
      <Figure label={interval === "quota" ? "Period ends" : "Renews"}>
        <Time at={resetsAt} />
      </Figure>
    </>
  );
}

function BalanceFigures({ balance, today }: { balance: CustomerBalance; today: string }): VNode {
  const { used, limit, left, overage, runsOutOn, renews, periodEndsAt } = balance;
  const use =
    limit === null ? `${amount(used)} units used this period` : <UsedOf used={used} limit={limit} of="units" />;
  const extra = overage !== "0" && <div>{amount(overage)} of them are extra usage</div>;
  const end = renews ? "Renews" : "Period ends";
  const runsOut = left !== "0" && runsOutOn;
  return (
    <>
      <Figure label="Units left" tone={left === "0" ? "bad" : "plain"} note={[use, extra]}>
        {left === null ? "No cap" : <Amount value={left} />}
      </Figure>
      {runsOut ? (
        <Figure
          label="Runs out"
          tone="warning"
          note={
            <>
              At the present rate. {end} <Time at={periodEndsAt} />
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
