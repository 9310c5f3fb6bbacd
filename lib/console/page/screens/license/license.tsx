import type { VNode } from "preact";
import { labelPairs } from "../../../../present/naming.ts";
import { atLeast, balanceFacts, describeBlock } from "../../../../present/words.ts";
import { BlockDialog } from "../../actions/block.tsx";
import { DialogButton } from "../../actions/dialog.tsx";
import { GrantDialog } from "../../actions/grant.tsx";
import { licenseAddress, useAddress } from "../../address.ts";
import { Figure, Heading, Notices } from "../../parts/layout.tsx";
import { isBlockedOrThrottled, runsOutIn, runsOutOn, runsOutSoon, StateBadge } from "../../parts/license-state.tsx";
import { Loaded } from "../../parts/states.tsx";
import { TabLinks } from "../../parts/tabs.tsx";
import { Amount, estimate, Gauge, Text, Time, Zone } from "../../parts/values.tsx";
import { Blocks } from "./blocks.tsx";
import { Calls } from "./calls.tsx";
import { History } from "./history.tsx";
import { Limits } from "./limits.tsx";
import { Links } from "./links.tsx";
import { type LicenseProps, useOutlook } from "./outlook.ts";
import { Grants, Periods } from "./periods-and-grants.tsx";
import { Statements } from "./statements.tsx";
import { Usage } from "./usage.tsx";

const TABS = [
  { view: undefined, title: "Usage", View: Usage },
  { view: "calls", title: "Calls", View: Calls },
  { view: "limits", title: "Limits", View: Limits },
  { view: "blocks", title: "Blocks", View: Blocks },
  { view: "periods", title: "Periods", View: Periods },
  { view: "statements", title: "Statements", View: Statements },
  { view: "grants", title: "Grants", View: Grants },
  { view: "links", title: "Links", View: Links },
  { view: "history", title: "History", View: History },
] as const;

export function License(): VNode {
  const { id = "" } = useAddress().query;
  const state = useOutlook(id);
  return (
    <>
      {!state.progress && <Heading title={id || "A license"} />}
      <Loaded state={state} what="the license">
        {(outlook) => (
          <Zone.Provider value={outlook.timezone}>
            <LicenseHeading outlook={outlook} />
            <Notices
              tone={isBlockedOrThrottled(outlook) ? "bad" : "plain"}
              sentences={outlook.block ? [describeBlock(outlook.block, outlook.timezone)] : []}
            />
            <QuotaFigures outlook={outlook} />
            <Tabs outlook={outlook} />
          </Zone.Provider>
        )}
      </Loaded>
    </>
  );
}

function LicenseHeading({ outlook }: LicenseProps): VNode {
  const { license, name, enforcement, timezone } = outlook;
  const facts = [
    license,
    ...labelPairs(outlook),
    timezone,
    ...(enforcement === "block" ? [] : [`enforcement: ${enforcement}`]),
  ];
  const tools = (
    <>
      <DialogButton dialog={<BlockDialog scope={{ license }} outlook={outlook} />}>Block…</DialogButton>
      <DialogButton dialog={<GrantDialog outlook={outlook} />} isPrimary>
        Grant…
      </DialogButton>
    </>
  );
  return (
    <Heading title={name ?? license} tools={tools}>
      <StateBadge row={outlook} /> <Text>{facts.join(" · ")}</Text>
    </Heading>
  );
}

function Tabs({ outlook }: LicenseProps): VNode {
  const { license, blocks } = outlook;
  const { query } = useAddress();
  const current = TABS.find(({ view }) => view === query.view) ?? TABS[0];
  const tabs = TABS.map(({ view, title }) => ({
    view,
    title: view === "blocks" && blocks.count > 0 ? `${title} (${atLeast(blocks)})` : title,
  }));
  const addressOf = (view: string | undefined): string =>
    licenseAddress(license, { view, from: query.from, through: query.through });
  return (
    <>
      <TabLinks tabs={tabs} current={current.view} addressOf={addressOf} />
      <current.View outlook={outlook} />
    </>
  );
}

/** The four figures above the tabs: what is used, what is left, the daily average, and when it runs out. */
function QuotaFigures({ outlook }: LicenseProps): VNode {
  const { quota, left, dailyAverage } = outlook;
  const hasQuota = quota.until !== null;
  const facts = balanceFacts(quota).map((fact) => <div key={fact}>{fact}</div>);
  const runsOut = runsOutIn(outlook);
  const noDay = left !== null && dailyAverage === null ? "Not known yet" : "Not this period";
  const end = hasQuota && (
    <>
      {runsOut && <div>That is {runsOut}</div>}
      Period ends <Time at={quota.until} />
    </>
  );
  return (
    <div class="figures">
      <Figure
        label={hasQuota ? "aToken used this period" : "aToken used outside any quota"}
        note={
          quota.limit !== null && (
            <>
              <Gauge used={quota.used} limit={quota.limit} />
              of <Amount value={quota.limit} />
            </>
          )
        }
      >
        <Amount value={quota.used} />
      </Figure>
      <Figure label="Left" tone={left === "0" ? "bad" : "plain"} note={facts}>
        {left === null ? hasQuota ? "No cap" : "No active quota" : <Amount value={left} />}
      </Figure>
      <Figure
        label="A day"
        note={dailyAverage === null ? "No whole day has been kept yet" : "Average of the last seven whole days"}
      >
        <Amount value={dailyAverage && estimate(dailyAverage)} />
      </Figure>
      <Figure label="Runs out" tone={runsOutSoon(outlook) ? "warning" : "plain"} note={end}>
        {hasQuota && outlook.runsOutOn === null && !runsOutSoon(outlook) ? noDay : runsOutOn(outlook)}
      </Figure>
    </div>
  );
}
