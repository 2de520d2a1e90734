import { Plugin } from "berth-sdk";

const plugin = new Plugin();
export default plugin;

// The model reads this JSDoc as the description of the tool and its arguments.
/**
 * Greets someone by name.
 * @param name Who to greet.
 */
function greet({ name }: { name: string }): string {
  return `Hello, ${name}!`;
}

plugin.tool("greet", greet, { readOnly: true });
