import { constantsOfNode } from "../catalog.ts";

export const STATUS_CODES = constantsOfNode("http").STATUS_CODES as Record<number, string>;
