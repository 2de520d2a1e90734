// `FormData` to and from multipart/form-data.

import { type Bytes, decode, fromLatin1, latin1 } from "./bytes.ts";

export function encodeForm(form: FormData): { blob: Blob; type: string } {
  const boundary = `----formdata-${crypto.randomUUID()}`;
  const parts: BlobPart[] = [];
  for (const [name, value] of form) {
    const start = `--${boundary}\r\nContent-Disposition: form-data; name="${escaped(withCrLf(name))}"`;
    if (typeof value === "string") {
      parts.push(`${start}\r\n\r\n${withCrLf(value)}\r\n`);
    } else {
      const type = value.type || "application/octet-stream";
      parts.push(`${start}; filename="${escaped(value.name)}"\r\nContent-Type: ${type}\r\n\r\n`, value, "\r\n");
    }
  }
  parts.push(`--${boundary}--\r\n`);
  return { blob: new Blob(parts), type: `multipart/form-data; boundary=${boundary}` };
}

export function decodeForm(bytes: Bytes, contentType: string): FormData {
  const form = new FormData();
  if (/^application\/x-www-form-urlencoded/i.test(contentType)) {
    for (const [name, value] of new URLSearchParams(decode(bytes))) form.append(name, value);
    return form;
  }
  const boundary = /^multipart\/form-data.*;\s*boundary="?([^";]+)/i.exec(contentType)?.[1];
  if (boundary === undefined) throw new TypeError(`a body of type "${contentType}" is not a form`);
  const [, ...parts] = `\r\n${latin1(bytes)}`.split(`\r\n--${boundary}`);
  if (!parts.pop()?.startsWith("--")) throw new TypeError("the form lacks its closing boundary");
  for (const part of parts) addPart(form, part);
  return form;
}

function addPart(form: FormData, part: string): void {
  const headEnd = part.indexOf("\r\n\r\n");
  const head = decode(fromLatin1(part.slice(0, Math.max(0, headEnd))));
  const name = parameter(head, "name");
  if (name === undefined) throw new TypeError("a part of the form has no name");
  const content = fromLatin1(part.slice(headEnd + 4));
  const filename = parameter(head, "filename");
  const type = /^content-type:\s*(.*)$/im.exec(head)?.[1] ?? "text/plain";
  if (filename === undefined) form.append(name, decode(content));
  else form.append(name, new File([content], filename, { type }));
}

function parameter(head: string, name: string): string | undefined {
  const found = new RegExp(`;\\s*${name}=(?:"([^"]*)"|([^;\\s]+))`, "i").exec(head);
  return (found?.[1] ?? found?.[2])?.replace(/%(0A|0D|22)/g, decodeURIComponent);
}

function withCrLf(text: string): string {
  return text.replace(/\r\n?|\n/g, "\r\n");
}

function escaped(text: string): string {
  return text.replace(/[\n\r"]/g, encodeURIComponent);
}
