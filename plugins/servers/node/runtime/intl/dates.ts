// Intl.DateTimeFormat, in American English. Dates in digits also have the order of Britain, Canada and Sweden.

import { type Period, zoneNamed } from "./zones.ts";

type Options = Intl.DateTimeFormatOptions;
type Part = { type: string; value: string };

const MONTHS = "January February March April May June July August September October November December".split(" ");
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

export const DATE: Options = { year: "numeric", month: "numeric", day: "numeric" };
export const TIME: Options = { hour: "numeric", minute: "2-digit", second: "2-digit" };

const DATE_STYLES: Record<string, Options> = {
  full: { ...DATE, month: "long", weekday: "long" },
  long: { ...DATE, month: "long" },
  medium: { ...DATE, month: "short" },
  short: { ...DATE, year: "2-digit" },
};
const TIME_STYLES: Record<string, Options> = {
  full: { ...TIME, timeZoneName: "long" },
  long: { ...TIME, timeZoneName: "short" },
  medium: TIME,
  short: { hour: "numeric", minute: "2-digit" },
};

const LOCALES = {
  "en-US": { order: ["month", "day", "year"], separator: "/", hour12: true, beforeTime: ", " },
  "en-GB": { order: ["day", "month", "year"], separator: "/", hour12: false, beforeTime: ", " },
  "en-CA": { order: ["year", "month", "day"], separator: "-", hour12: true, beforeTime: ", " },
  "sv-SE": { order: ["year", "month", "day"], separator: "-", hour12: false, beforeTime: " " },
};

const pad = (value: number, length = 2): string => String(value).padStart(length, "0");
const literal = (value: string): Part => ({ type: "literal", value });

function spell(word: string, style: string): string {
  return word.slice(0, { narrow: 1, short: 3 }[style]);
}

/** Puts a separator between the groups that are not empty. */
function join(separator: string, ...groups: Part[][]): Part[] {
  return groups
    .filter((group) => group.length > 0)
    .flatMap((group, i) => (i > 0 ? [literal(separator), ...group] : group));
}

function zoneLabel(name: string, { offset, abbreviation }: Period, style: string): string {
  const isAmerican = /^(America|US|Pacific)\//.test(name) && /^([AECMPH]|AK)[SD]T$/.test(abbreviation);
  if (style === "short" && (isAmerican || abbreviation === "UTC")) return abbreviation;
  if (style === "long" && abbreviation === "UTC") return "Coordinated Universal Time";
  const sign = offset < 0 ? "-" : "+";
  const hours = Math.trunc(Math.abs(offset) / 60);
  const minutes = Math.trunc(Math.abs(offset) % 60);
  if (style.startsWith("long")) return `GMT${sign}${pad(hours)}:${pad(minutes)}`;
  return offset === 0 ? "GMT" : `GMT${sign}${hours}${minutes > 0 ? `:${pad(minutes)}` : ""}`;
}

export class DateTimeFormat {
  readonly #locale: keyof typeof LOCALES;
  readonly #options: Options & { timeZone: string };

  /** `defaults` are the fields to show if the options name none. */
  constructor(locales?: string | string[], given: Options = {}, defaults = DATE) {
    const wanted = String([locales].flat()[0]).replace(/^sv$/, "sv-SE");
    this.#locale = Object.hasOwn(LOCALES, wanted) ? (wanted as keyof typeof LOCALES) : "en-US";
    const options = { ...given, ...DATE_STYLES[given.dateStyle ?? ""], ...TIME_STYLES[given.timeStyle ?? ""] };
    const hasDate = options.weekday ?? options.year ?? options.month ?? options.day;
    const hasTime = options.hour ?? options.minute ?? options.second;
    const isComplete = defaults === TIME ? hasTime : (hasDate ?? hasTime);
    const hour12 = given.hour12 ?? given.hourCycle?.startsWith("h1") ?? LOCALES[this.#locale].hour12;
    const timeZone = zoneNamed(given.timeZone ?? "UTC").name;
    this.#options = { ...options, ...(isComplete ? {} : defaults), hour12, timeZone };
  }

  resolvedOptions(): object {
    return { locale: this.#locale, calendar: "gregory", numberingSystem: "latn", ...this.#options };
  }

  format = (date?: Date | number): string =>
    this.formatToParts(date)
      .map(({ value }) => value)
      .join("");

  formatToParts(date: Date | number = Date.now()): Part[] {
    const time = Number(date);
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    const { timeZone, timeZoneName, month } = this.#options;
    const period = zoneNamed(timeZone).periods.find(({ until }) => time < until)!;
    const local = new Date(time + period.offset * 60_000);
    const zone = timeZoneName ? [{ type: "timeZoneName", value: zoneLabel(timeZone, period, timeZoneName) }] : [];
    const beforeTime = month === "long" ? " at " : LOCALES[this.#locale].beforeTime;
    return join(beforeTime, this.#date(local), join(" ", this.#time(local), zone));
  }

  #date(local: Date): Part[] {
    const { weekday, year, month, day, era } = this.#options;
    const isSpelled = month !== undefined && month !== "numeric" && month !== "2-digit";
    const digits = (type: string, value: number, style: string | undefined): Part[] => {
      const isPadded = style === "2-digit" || (this.#locale !== "en-US" && !isSpelled);
      return style ? [{ type, value: isPadded ? pad(value) : String(value) }] : [];
    };
    const fields: Record<string, Part[]> = {
      year: digits("year", year === "2-digit" ? local.getUTCFullYear() % 100 : local.getUTCFullYear(), year),
      month: digits("month", local.getUTCMonth() + 1, month),
      day: digits("day", local.getUTCDate(), day),
    };
    const { order, separator } = LOCALES[this.#locale];
    let date = join(separator, ...order.map((name) => fields[name]!));
    if (isSpelled) {
      const name = [{ type: "month", value: spell(MONTHS[local.getUTCMonth()]!, month) }];
      if (this.#locale === "en-GB") date = join(" ", fields.day!, name, fields.year!);
      else date = join(day ? ", " : " ", join(" ", name, fields.day!), fields.year!);
    }
    const dayName = weekday ? [{ type: "weekday", value: spell(WEEKDAYS[local.getUTCDay()]!, weekday) }] : [];
    return join(", ", dayName, join(" ", date, era ? [{ type: "era", value: "AD" }] : []));
  }

  #time(local: Date): Part[] {
    const { hour, minute, second, fractionalSecondDigits, hour12 } = this.#options;
    const part = (type: string, isWanted: unknown, value: string): Part[] => (isWanted ? [{ type, value }] : []);
    const hours = hour12 ? local.getUTCHours() % 12 || 12 : local.getUTCHours();
    const clock = join(
      ":",
      part("hour", hour, pad(hours, hour === "2-digit" || !hour12 ? 2 : 1)),
      part("minute", minute, pad(local.getUTCMinutes())),
      part("second", second, pad(local.getUTCSeconds())),
    );
    const fraction = pad(local.getUTCMilliseconds(), 3).slice(0, fractionalSecondDigits);
    const exact = join(".", clock, part("fractionalSecond", fractionalSecondDigits, fraction));
    return join(" ", exact, part("dayPeriod", hour && hour12, local.getUTCHours() < 12 ? "AM" : "PM"));
  }
}
