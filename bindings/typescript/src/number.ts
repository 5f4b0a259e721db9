/** A number that a double would change, and that is not written as an integer. */
export class RawNumber {
  constructor(readonly text: string) {}

  /** The nearest double. */
  valueOf(): number {
    return Number(this.text);
  }

  toString(): string {
    return this.text;
  }

  /** Throws, as a `bigint` does, since `JSON.stringify` would write an object. */
  toJSON(): never {
    throw new TypeError("write a RawNumber with `stringify`");
  }
}

/** A number of a record: a double whenever that loses nothing. */
export type JsonNumber = number | bigint | RawNumber;

/** Parses a JSON number without loss. */
export function parseExactNumber(text: string): JsonNumber {
  const double = Number(text);
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(double) ? double : BigInt(text);
  const [original, rounded] = [parseDecimal(text), parseDecimal(String(double))];
  return original.digits === rounded.digits && original.exponent === rounded.exponent ? double : new RawNumber(text);
}

/** Returns a double that is an integer, or is 1, exactly when the JSON number is. The schemas test nothing else. */
export function toValidationProxy(text: string): number {
  const { digits, exponent } = parseDecimal(text);
  if (exponent < 0) return 0.5;
  return digits === "1" && exponent === 0 ? Number(text) : 0;
}

/** The magnitude as `digits` times ten to the `exponent`, with no zero at either end of `digits`. */
function parseDecimal(text: string): { digits: string; exponent: number } {
  const [mantissa, power = "0"] = text.split(/e/i);
  const [whole, fraction = ""] = mantissa.split(".");
  const padded = (whole + fraction).replace(/^-?0*/, "");
  const digits = padded.replace(/(?<!0)0+$/, "");
  return { digits, exponent: digits ? Number(power) - fraction.length + padded.length - digits.length : 0 };
}
