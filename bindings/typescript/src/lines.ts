// Splits a file into UTF-8 lines at line feeds only, unlike `node:readline`.
import { createReadStream } from "node:fs";

const LINE_FEED = 0x0a;
const UTF16_BY_BOM = new Map([
  ["fffe", "utf-16le"],
  ["feff", "utf-16be"],
]);

/** Yields each line without its line feed. The last item follows the last line feed, and may be empty. */
export async function* readLines(path: string | URL): AsyncGenerator<{ bytes: Buffer; hasLineFeed: boolean }> {
  let parts: Buffer[] = [];
  for await (let chunk of transcodeToUtf8(createReadStream(path))) {
    for (let end = chunk.indexOf(LINE_FEED); end >= 0; end = chunk.indexOf(LINE_FEED)) {
      yield { bytes: Buffer.concat([...parts, chunk.subarray(0, end)]), hasLineFeed: true };
      parts = [];
      chunk = chunk.subarray(end + 1);
    }
    parts.push(chunk);
  }
  yield { bytes: Buffer.concat(parts), hasLineFeed: false };
}

async function* transcodeToUtf8(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let utf16: InstanceType<typeof TextDecoder> | undefined;
  let isFirst = true;
  for await (const chunk of chunks) {
    const encoding = isFirst && UTF16_BY_BOM.get(chunk.toString("hex", 0, 2));
    if (encoding) utf16 = new TextDecoder(encoding);
    isFirst = false;
    yield utf16 ? Buffer.from(utf16.decode(chunk, { stream: true })) : chunk;
  }
  if (utf16) yield Buffer.from(utf16.decode());
}
