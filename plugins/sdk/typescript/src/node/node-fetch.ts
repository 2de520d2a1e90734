// Stands for the package node-fetch. A response's body is a web stream here, not one of Node's.

export const { Blob, File, FormData, Headers, Request, Response } = globalThis;

/** What a failed `fetch` throws. */
export const FetchError = TypeError;
export const AbortError = DOMException;

export default fetch;
