// The child of FunctionProcess: one call for each line of input, and one line that starts with NUL for each outcome.
const path = require('node:path');
const { createInterface } = require('node:readline');

const entry = process.argv[2];
const realNow = Date.now;
const realTime = performance.now.bind(performance);
const realSetTimeout = globalThis.setTimeout;

/** Short timers are pauses between retries, and keep their length. */
function slowDown(factor) {
  const [from, realFrom] = [performance.now(), realTime()];
  performance.now = () => from + (realTime() - realFrom) / factor;
  globalThis.setTimeout = (action, ms, ...rest) => realSetTimeout(action, ms > 200 ? ms * factor : ms, ...rest);
}

createInterface(process.stdin).on('line', async (line) => {
  const split = line.indexOf('\t');
  const { call, clockOffset = 0, slowdown, collect } = JSON.parse(line.slice(0, split));
  Date.now = () => realNow() + clockOffset;
  if (slowdown) slowDown(slowdown);
  const start = realTime();
  let outcome;
  try {
    const context = { awsRequestId: `call-${call}`, getRemainingTimeInMillis: () => 3000 };
    outcome = { result: await require(entry).handler(JSON.parse(line.slice(split + 1)), context) };
  } catch (error) {
    outcome = { error: error.stack };
  }
  const ms = realTime() - start;
  if (collect) globalThis.gc();
  const loaded = Object.keys(require.cache)
    .filter((file) => path.dirname(file) === path.dirname(entry))
    .map((file) => path.basename(file));
  const memory = { peakMemory: process.resourceUsage().maxRSS * 1024, heap: process.memoryUsage().heapUsed };
  process.stdout.write(`\0${JSON.stringify({ call, ms, loaded, ...memory, ...outcome })}\n`);
}).on('close', () => process.exit());
