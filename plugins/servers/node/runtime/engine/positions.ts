// Turns places in the server's bundle into the author's files and lines, for stack traces in the log.
//
// The table's first row lists the files. Row n is for line n of the bundle, and has an entry `column,file,line` for
// each place where another line of the sources begins.

export const TABLE_FILE = "/positions/table.txt";

const PLACE = /\/server\.js:(\d+):(\d+)/g;

/** `readTable` is called only when there is a trace, and nothing is kept, because the table is large. */
export function withSourcePositions(text: string, readTable: () => string): string {
  if (!text.includes("/server.js:")) return text;
  const rows = readTable().split("\n");
  const files = JSON.parse(rows[0]!) as string[];
  return text.replace(PLACE, (place, row: string, column: string, index: number) => {
    // That is a file of the server's own, which has the same name.
    if (text[index - 1] !== "(") return place;
    const entries = rows[Number(row)]?.split(" ").map((entry) => entry.split(",").map(Number));
    const [, file, line] = entries?.findLast(([start = 0]) => start < Number(column)) ?? [];
    return file === undefined ? place : `${files[file]}:${line}`;
  });
}
