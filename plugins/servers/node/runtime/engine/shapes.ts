// The engine gives an object a new shape for each member that it gains, and builds that shape unless another object
// has it. Shapes on the way to a finished object are seldom any other's. So examples of the most frequent are kept.

const examples: object[] = [];

export function keepShapes(prototype: object, keys: string[]): void {
  for (let count = 0; count <= keys.length; count++) {
    const example = Object.create(prototype) as Record<string, unknown>;
    for (const key of keys.slice(0, count)) example[key] = undefined;
    examples.push(example);
  }
}
