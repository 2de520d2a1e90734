// Intl.NumberFormat, in American English.

type Options = Intl.NumberFormatOptions;

const SYMBOLS: Record<string, string> = {
  ...{ USD: "$", EUR: "€", GBP: "£", JPY: "¥", INR: "₹", KRW: "₩", CNY: "CN¥" },
  ...{ CAD: "CA$", AUD: "A$", BRL: "R$", MXN: "MX$" },
};
const WITHOUT_CENTS = ["JPY", "KRW", "VND", "CLP", "ISK"];
const SHORT_SCALES = ["", "K", "M", "B", "T"];
const LONG_SCALES = ["", " thousand", " million", " billion", " trillion"];

/** `digits` times ten to the power of `exponent`. Rounding works on the number as it is written, not on its bits. */
interface Decimal {
  digits: bigint;
  exponent: number;
}

function toDecimal(value: number | bigint): Decimal {
  const [mantissa = "", power = "0"] = String(value).replace("-", "").split("e");
  const [whole = "", fraction = ""] = mantissa.split(".");
  return { digits: BigInt(whole + fraction), exponent: Number(power) - fraction.length };
}

/** The number of digits before the point. */
function magnitude({ digits, exponent }: Decimal): number {
  return digits === 0n ? 1 : String(digits).length + exponent;
}

function round({ digits, exponent }: Decimal, places: number): Decimal {
  const unit = 10n ** BigInt(Math.abs(exponent + places));
  return { digits: exponent + places >= 0 ? digits * unit : (digits + unit / 2n) / unit, exponent: -places };
}

export class NumberFormat {
  readonly #options: Options & { minimumFractionDigits: number; maximumFractionDigits: number };
  readonly #hasPlaces: boolean;

  constructor(_locales?: unknown, options: Options = {}) {
    const { style, currency = "", minimumFractionDigits: least, maximumFractionDigits: most } = options;
    if (style === "currency" && !currency) throw new TypeError("Currency code is required with currency style.");
    const cents = style === "currency" && options.notation !== "compact" && !WITHOUT_CENTS.includes(currency) ? 2 : 0;
    const usualMost = style === "currency" || style === "percent" ? cents : 3;
    const minimumFractionDigits = least ?? Math.min(cents, most ?? cents);
    const maximumFractionDigits = most ?? Math.max(usualMost, minimumFractionDigits);
    this.#options = { ...options, minimumFractionDigits, maximumFractionDigits };
    this.#hasPlaces = (least ?? most) !== undefined;
  }

  resolvedOptions(): object {
    return { locale: "en-US", numberingSystem: "latn", ...this.#options };
  }

  format = (given: unknown): string => {
    const value = typeof given === "bigint" ? given : Number(given);
    const { style, currency = "", currencyDisplay, unit, signDisplay } = this.#options;
    let text = Number.isNaN(value) ? "NaN" : "∞";
    if (typeof value === "bigint" || Number.isFinite(value)) text = this.#digits(toDecimal(value));
    if (style === "percent") text += "%";
    if (style === "unit") text += ` ${unit}`;
    const symbol = currencyDisplay === "code" ? undefined : SYMBOLS[currency.toUpperCase()];
    if (style === "currency") text = (symbol ?? `${currency.toUpperCase()}\u00a0`) + text;
    if (value < 0 && signDisplay !== "never") return `-${text}`;
    return signDisplay === "always" || (signDisplay === "exceptZero" && value > 0) ? `+${text}` : text;
  };

  #places(value: Decimal): number {
    const { maximumSignificantDigits, maximumFractionDigits, notation } = this.#options;
    if (maximumSignificantDigits) return maximumSignificantDigits - magnitude(value);
    return notation === "compact" && !this.#hasPlaces ? Math.max(0, 2 - magnitude(value)) : maximumFractionDigits;
  }

  #digits(exact: Decimal): string {
    const { style, notation, compactDisplay, useGrouping, minimumFractionDigits, minimumIntegerDigits } = this.#options;
    let value = { ...exact, exponent: exact.exponent + (style === "percent" ? 2 : 0) };
    let scale = 0;
    for (; notation === "compact" && scale < 4 && magnitude(round(value, this.#places(value))) > 3; scale++) {
      value = { ...value, exponent: value.exponent - 3 };
    }
    const places = Math.max(0, this.#places(value));
    const digits = String(round(round(value, this.#places(value)), places).digits).padStart(places + 1, "0");
    const whole = digits.slice(0, digits.length - places).padStart(minimumIntegerDigits ?? 1, "0");
    const fraction = digits
      .slice(digits.length - places)
      .replace(/0+$/, "")
      .padEnd(minimumFractionDigits, "0");
    const grouped = useGrouping === false ? whole : whole.replace(/\B(?=(\d{3})+$)/g, ",");
    return grouped + (fraction && `.${fraction}`) + (compactDisplay === "long" ? LONG_SCALES : SHORT_SCALES)[scale]!;
  }
}
