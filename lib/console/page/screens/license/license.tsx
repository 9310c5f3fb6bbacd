import type { FunctionComponent, VNode } from "preact";
import type { LicenseOutlook } from "../../../../contract/reports.ts";
import { labelPairs } from "../../../../present/naming.ts";
import { atLeast } from "../../../../present/words.ts";
import { BlockDialog } from "../../actions/block.tsx";
import { Opener } from "../../actions/dialog.tsx";
import { GrantDialog } from "../../actions/grant.tsx";
import { chosen, licenseAddress, useAddress } from "../../address.ts";
import { Tabs } from "../../parts/controls.tsx";
import { Heading, Notices } from "../../parts/layout.tsx";
import { isHeldBack, StandingBadge } from "../../parts/standing.tsx";
import { Loaded } from "../../parts/states.tsx";
import { Text, Zone } from "../../parts/values.tsx";
import { Blocks } from "./blocks.tsx";
import { Grants } from "./grants.tsx";
import { History } from "./history.tsx";
import { Limits } from "./limits.tsx";
import { type LicenseProps, useOutlook } from "./outlook.ts";
import { Periods } from "./periods.tsx";
import { QuotaFigures } from "./quota-figures.tsx";
import { Usage } from "./usage.tsx";

const VIEWS = {
  usage: Usage,
  limits: Limits,
  blocks: Blocks,
  periods: Periods,
  grants: Grants,
  history: History,
} satisfies Record<string, FunctionComponent<LicenseProps>>;

export function License(): VNode {
  const { id = "" } = useAddress().query;
  const reading = useOutlook(id);
  return (
    <>
      {!reading.progress && <Heading title={id || "A license"} />}
      <Loaded reading={reading} what="the license">
        {(outlook) => (
          <Zone.Provider value={outlook.timezone}>
            <LicenseHeading outlook={outlook} />
            <Notices
              tone={isHeldBack(outlook) ? "bad" : "plain"}
              sentences={outlook.block ? [outlook.block.message] : []}
            />
            <QuotaFigures outlook={outlook} />
            <Views outlook={outlook} />
          </Zone.Provider>
        )}
      </Loaded>
    </>
  );
}

function LicenseHeading({ outlook }: { outlook: LicenseOutlook }): VNode {
  const { license, name, enforcement, timezone } = outlook;
  const facts = [
    license,
    ...labelPairs(outlook),
    timezone,
    ...(enforcement === "block" ? [] : [`enforcement: ${enforcement}`]),
  ];
  const tools = (
    <>
      <Opener dialog={<BlockDialog scope={{ license }} zone={timezone} />}>Block…</Opener>
      <Opener dialog={<GrantDialog outlook={outlook} />} isPrimary>
        Grant…
      </Opener>
    </>
  );
  return (
    <Heading title={name ?? license} tools={tools}>
      <StandingBadge row={outlook} /> <Text>{facts.join(" · ")}</Text>
    </Heading>
  );
}

function Views({ outlook }: LicenseProps): VNode {
  const { license, blocks } = outlook;
  const tabs = [
    ["usage", "Usage"],
    ["limits", "Limits"],
    ["blocks", blocks.count > 0 ? `Blocks (${atLeast(blocks)})` : "Blocks"],
    ["periods", "Periods"],
    ["grants", "Grants"],
    ["history", "History"],
  ] as const;
  const view = chosen(tabs, useAddress().query.view);
  const View = VIEWS[view];
  return (
    <>
      <Tabs
        choices={tabs}
        value={view}
        addressOf={(each) => licenseAddress(license, each === "usage" ? {} : { view: each })}
      />
      <View outlook={outlook} />
    </>
  );
}
