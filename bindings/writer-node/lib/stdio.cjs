// Observes the lines that the SDK's stdio transport parses. The SDK rounds large integers, and drops a line that
// its schema rejects without calling `onmessage`.
"use strict";

const LINE_FEED = 0x0a;

/**
 * Makes `transport` parse one line at a time, each inside `aroundLine`. Does nothing unless it is a
 * `StdioServerTransport` that has not started; the messages of any other transport are encoded again.
 * @param {any} transport
 * @param {(line: Buffer, parseLine: () => void) => void} aroundLine
 */
function interceptLines(transport, aroundLine) {
  const { _ondata: handleData, _readBuffer: readBuffer, _started: isStarted } = transport;
  if (typeof handleData !== "function" || typeof readBuffer?.clear !== "function" || isStarted !== false) return;
  /** @type {Buffer[]} */
  let partialLine = [];
  let clearCount = 0;

  // The transport clears its buffer when it closes, as it does at a line over its size limit.
  const clear = readBuffer.clear.bind(readBuffer);
  readBuffer.clear = () => {
    partialLine = [];
    clearCount++;
    clear();
  };

  transport._ondata = (/** @type {Buffer | string} */ data) => {
    const chunk = typeof data === "string" ? Buffer.from(data) : data;
    const initialClearCount = clearCount;
    for (let start = 0; start < chunk.length && clearCount === initialClearCount; ) {
      const end = chunk.indexOf(LINE_FEED, start) + 1;
      const piece = chunk.subarray(start, end || chunk.length);
      start += piece.length;
      if (end === 0) {
        partialLine.push(piece);
        handleData(piece);
      } else {
        const line = partialLine.length === 0 ? piece : Buffer.concat([...partialLine.splice(0), piece]);
        aroundLine(line, () => handleData(piece));
      }
    }
  };
}

module.exports = { interceptLines };
