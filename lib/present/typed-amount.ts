import Big from "big.js";

const POWERS_OF_TEN: Record<string, number> = { "": 0, k: 3, m: 6, b: 9 };
const DECIMAL_POINT = /^(?:\d*|[1-9]\d{0,2}([, '])\d{3}(?:\1\d{3})*)(?:\.\d+)?$/;

/** Reads digits with a decimal point, and with or without marks between their groups. */
function readWithPoint(digits: string): Big | undefined {
  return digits && DECIMAL_POINT.test(digits) ? new Big(digits.replace(/[, ']/g, "")) : undefined;
}

function hasDecimalComma(language: string): boolean {
  return (1.5).toLocaleString(language, { numberingSystem: "latn" }) === "1,5";
}

/**
 * Reads an amount as a person types it: 1,000,000 as we print it, 1 000 000, 1M, or 1.000.000 if one of their
 * `languages` writes it so. Text that has two meanings to such a person is a fault.
 */
export function readTypedAmount(typed: string, languages: readonly string[]): { amount: string } | { fault: string } {
  const text = typed.trim().replace(/\s/g, " ").replaceAll("’", "'");
  const suffix = /[kmb]$/i.exec(text)?.[0] ?? "";
  const digits = text.slice(0, text.length - suffix.length).trimEnd();
  const swapped = digits.replace(/[.,]/g, (mark) => (mark === "." ? "," : "."));
  const readings = (languages.some(hasDecimalComma) ? [digits, swapped] : [digits]).flatMap(
    (each) => readWithPoint(each)?.times(`1e${POWERS_OF_TEN[suffix.toLowerCase()]}`).toFixed() ?? [],
  );
  const [amount, other = amount] = readings;
  if (amount === undefined) return { fault: "Write a number such as 1500, 1,500,000, 1.5M or 0.25." };
  if (other === amount) return { amount };
  return {
    fault: `${text} could mean ${amount} or ${other}. Write it with no mark between thousands, or add a 0 to its fraction.`,
  };
}
