// node:fs/promises

import { constants } from "./constants.ts";
import * as promised from "./promised.ts";

export * from "./promised.ts";
export { constants };
export default { ...promised, constants };
