import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { iso } from "./choices.ts";
import { dayOf, periodsOf } from "./reference-catalog.ts";
import type { Errand, Witness } from "./witness.ts";

const FIGURES = ["used", "fromGrants", "overage", "billable"];
const pick = (from, names: string[]) => names.map((name) => `${name} ${from[name]}`).join(", ");

/** What one license's statements have said. */
class Account {
  readonly statements = [];
  /** The sums of each stated period's statement and corrections, by the period's start. */
  readonly sums = new Map<number, object>();
  /** The times of stated periods that an edit has removed or moved. The model's own tests judge what replaces them. */
  readonly vacated: { from: number; until: number }[] = [];

  isJudged({ from, until }): boolean {
    return !this.vacated.some((each) => each.from < until && from < each.until);
  }
}

/** Holds each statement, as it is written, against the reference's balances from just before that commit. */
export class StatementJudge {
  readonly counts = { statements: 0, statedCorrections: 0 };
  private readonly accounts = new Map<string, Account>();
  /** Those of deleted licenses too, which a slow request may still show. */
  private readonly everIssued = [];

  constructor(private readonly witness: Witness) {
    witness.beforeWrite.add((write, errand) => this.sawWrite(write, errand));
  }

  /** Whatever the API shows must be a statement just as it was written. */
  sawShown(statements: object[]) {
    for (const shown of statements)
      this.expect(
        this.everIssued.some((each) => isDeepStrictEqual(each, shown)),
        `a statement was shown that was never issued so: ${JSON.stringify(shown)}`,
      );
  }

  /** `listed` are all the statements, after a last close of every day. */
  judgeAtRest(listed: object[], now: number) {
    const { reference, violations } = this.witness;
    for (const id of reference.licenses.keys()) {
      const ended = this.rowsOf(id, now).filter(({ until }) => until <= now);
      this.expectStated(id, ended, "after the last close");
    }
    assert.deepEqual(violations, [], "every statement is right");
    const inOrder = (all) => all.toSorted((a, b) => a.license.localeCompare(b.license) || a.number - b.number);
    const issued = [...this.accounts.values()].flatMap(({ statements }) => statements);
    assert.deepEqual(inOrder(listed), inOrder(issued), "no statement has changed or gone");
  }

  private sawWrite({ heads, statements }, { closing }: Errand) {
    for (const { license: id, at, isDeleted, catalog } of heads) {
      const license = this.witness.reference.licenses.get(id);
      if (!license) continue;
      const issued = statements.filter((each) => each.license === id);
      if (issued.length > 0) this.sawIssue(license, issued, at, closing);
      const source = this.witness.catalogs.get(catalog);
      if (isDeleted) this.sawDeletion(id, at);
      else if (source !== license) this.sawEdit(id, periodsOf(source), at);
    }
  }

  private sawIssue(license, issued: object[], now: number, closing: Errand["closing"]) {
    const account = this.accountOf(license.id);
    const rows = this.rowsOf(license.id, now);
    const lastDayOf = ({ until }) => dayOf(license, until - 1);
    const isAskedFor = (row) => row.until <= now && closing.from <= lastDayOf(row) && lastDayOf(row) < closing.until;
    for (const statement of issued) {
      const { number, period, corrections } = statement;
      const name = `statement ${number} of ${license.id}`;
      this.expect(number === account.statements.length + 1, `${name} follows ${account.statements.length}`);
      this.expect(period !== null || corrections.length > 0, `${name} says nothing`);
      for (const correction of corrections) {
        const row = rows.find(({ id }) => id === correction.period);
        if (!account.isJudged(row)) continue;
        const sums = account.sums.get(row.from);
        this.expect(sums && FIGURES.some((figure) => correction[figure] !== "0"), `${name} corrects ${row.id} idly`);
        if (sums) for (const figure of FIGURES) sums[figure] += Number(correction[figure]);
      }
      if (period !== null) {
        const row = rows.find(({ id }) => id === period);
        const fields = ["date", "from", "until", "allowance", "carriedIn", "unused", ...FIGURES];
        const due = pick({ ...row, date: lastDayOf(row), from: iso(row.from), until: iso(row.until) }, fields);
        this.expect(pick(statement, fields) === due, `${name} has ${pick(statement, fields)}, not ${due}`);
        this.expect(closing ? isAskedFor(row) : row.until <= now, `${name} is of ${period}, which was not due`);
        this.expect(!account.sums.has(row.from), `${name} states ${period} a second time`);
        account.sums.set(row.from, { ...row });
      }
      account.statements.push(statement);
      this.everIssued.push(statement);
      this.counts.statements++;
      this.counts.statedCorrections += corrections.length;
    }
    const stated = rows.filter((row) => account.sums.has(row.from) || (closing && isAskedFor(row)));
    this.expectStated(license.id, stated, `with statement ${issued[0].number}`);
  }

  private sawEdit(id: string, periods: object[], now: number) {
    const account = this.accountOf(id);
    for (const row of this.rowsOf(id, now)) {
      const heir = periods.find((each) => each.id === row.id) ?? periods.find((each) => each.from === row.from);
      if (!heir && row.until <= now && row.used !== 0) this.expectStated(id, [row], "when it was removed");
      if (heir?.from !== row.from && account.sums.has(row.from)) account.vacated.push(row);
    }
  }

  private sawDeletion(id: string, now: number) {
    const account = this.accountOf(id);
    const rows = account.statements.length > 0 ? this.rowsOf(id, now).filter((row) => account.isJudged(row)) : [];
    for (const row of rows)
      this.expect(
        row.billable <= (account.sums.get(row.from)?.billable ?? 0),
        `${id} was deleted with overage to bill in ${row.id}`,
      );
    this.accounts.delete(id);
  }

  /** Each of these periods has a statement, which with its corrections adds up to its balance. */
  private expectStated(id: string, rows: object[], when: string) {
    const account = this.accountOf(id);
    for (const row of rows.filter((each) => account.isJudged(each))) {
      const [stated, balance] = [pick(account.sums.get(row.from) ?? {}, FIGURES), pick(row, FIGURES)];
      this.expect(stated === balance, `${when}, ${row.id} of ${id} was stated as ${stated}, not ${balance}`);
    }
  }

  private rowsOf(id: string, now: number) {
    const { reference } = this.witness;
    const { rows } = reference.balancesOf(id).settle(reference.periodsWithUse(reference.licenses.get(id)), now);
    return rows.map((row) => ({ ...row, billable: Math.min(row.overage, row.allowedOverage) }));
  }

  private accountOf(id: string): Account {
    if (!this.accounts.has(id)) this.accounts.set(id, new Account());
    return this.accounts.get(id);
  }

  private expect(holds: unknown, violation: string) {
    if (!holds) this.witness.violations.push(violation);
  }
}
