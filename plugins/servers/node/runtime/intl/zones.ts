// Time zones. The build mounts moment-timezone's data, with a line for each zone and for each link.

import { readFile } from "../node/fs/files.ts";

const FILE = "/zoneinfo/zones.txt";
const DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWX";

export interface Period {
  /** When it ends, in milliseconds since 1970. */
  until: number;
  /** Minutes ahead of UTC. */
  offset: number;
  abbreviation: string;
}

export interface Zone {
  name: string;
  periods: Period[];
}

const zones = new Map<string, Zone>([
  ["utc", { name: "UTC", periods: [{ until: Infinity, offset: 0, abbreviation: "UTC" }] }],
]);

function fromBase60(text: string): number {
  const [whole = "", fraction = ""] = text.replace("-", "").split(".");
  const digits = [...(whole + fraction)].reduce((value, digit) => value * 60 + DIGITS.indexOf(digit), 0);
  return (text.startsWith("-") ? -digits : digits) / 60 ** fraction.length;
}

/** A zone's line has its name, abbreviations, offsets, which of those each period has, and the periods' lengths. */
function unpack(line: string): Period[] {
  const [, abbreviations = [], offsets = [], [kinds = ""] = [], lengths = []] = line
    .split("|")
    .map((field) => field.split(" "));
  let until = 0;
  return [...kinds].map((digit, index) => {
    const kind = DIGITS.indexOf(digit);
    until += lengths[index] ? Math.round(fromBase60(lengths[index]) * 60_000) : Infinity;
    return { until, offset: -fromBase60(offsets[kind]!), abbreviation: abbreviations[kind]! };
  });
}

function load(name: string): Zone {
  const lines = String(readFile(FILE)).split("\n");
  const find = (wanted: string): string[] | undefined =>
    lines.find((line) => line.slice(0, wanted.length + 1).toLowerCase() === `${wanted.toLowerCase()}|`)?.split("|");
  const fields = find(name);
  if (!fields) throw new RangeError(`Invalid time zone specified: ${name}`);
  // A link has only its name and its target.
  return { name: fields[0]!, periods: unpack((fields.length === 2 ? find(fields[1]!)! : fields).join("|")) };
}

export function zoneNamed(name: string): Zone {
  const zone = zones.get(name.toLowerCase()) ?? load(name);
  zones.set(name.toLowerCase(), zone);
  return zone;
}

export function zoneNames(): string[] {
  return String(readFile(FILE))
    .match(/^(?!Etc)\w+\/[^|]+/gm)!
    .sort();
}
