// Runs each request from descriptor 3, then prints its marker and `+` or `-` for the outcome.
(() => {
  const { Session } = require("node:inspector");
  const { inspect } = require("node:util");
  const vm = require("node:vm");
  const { Worker } = require("node:worker_threads");

  // The inspector's code cannot use `import`.
  globalThis.importModule = (specifier) => import(specifier);

  // Blocking writes keep the two streams in order, and ahead of the marker.
  for (const stream of [process.stdout, process.stderr]) stream._handle.setBlocking(true);
  const write = process.stdout.write.bind(process.stdout);
  const session = new Session();
  session.connect();

  /** @param {unknown} error */
  function report(error) {
    const isOurs = /^ +at .*(new Promise|node:inspector|node:vm|node:internal|\[eval\]|evalmachine)/;
    const lines = inspect(error).split("\n").filter((line) => !isOurs.test(line));
    write(`Uncaught ${lines.join("\n")}\n`);
    if (/dynamic import callback|use import statement/.test(lines[0])) {
      write('Use `require("name")`, or `await importModule("name")` for an ES module.\n');
    }
  }
  process.on("uncaughtException", report);
  let interrupt = () => {};
  process.on("SIGINT", () => interrupt());

  /**
   * The value that the inspector's description stands for.
   * @param {import("node:inspector").Runtime.RemoteObject} remote
   * @returns {unknown}
   */
  function valueOf(remote) {
    if (remote.unserializableValue) return vm.runInThisContext(remote.unserializableValue);
    if (!remote.objectId) return remote.value;
    session.post("Runtime.callFunctionOn", {
      objectId: remote.objectId,
      functionDeclaration: "function () { 'use strict'; globalThis.__value = this; }",
    });
    const value = globalThis.__value;
    delete globalThis.__value;
    return value;
  }

  /**
   * The inspector's REPL mode allows `await` at the top, and declaring a name again.
   * @param {string} expression
   * @returns {Promise<import("node:inspector").Runtime.EvaluateReturnType | undefined>}
   */
  function evaluate(expression) {
    return new Promise((resolve) => {
      interrupt = () => resolve(undefined);
      const request = { expression, replMode: true, awaitPromise: true, objectGroup: "input" };
      const start = () => session.post("Runtime.evaluate", request, (_, reply) => resolve(reply));
      try {
        vm.runInNewContext("start()", { start }, { breakOnSigint: true });
      } catch {
        interrupt();
      }
    });
  }

  /**
   * @param {string} code
   * @param {number} number
   * @returns {Promise<void>}
   */
  async function execute(code, number) {
    const reply = await evaluate(`${code}\n//# sourceURL=input-${number}`);
    if (!reply) throw new Error("Interrupted");
    if (reply.exceptionDetails) throw valueOf(reply.exceptionDetails.exception);
    const value = valueOf(reply.result);
    if (value !== undefined) write(`${inspect(value)}\n`);
  }

  /** Runs on another thread, which a blank line tells to stop code that never yields. */
  function relay() {
    const { parentPort, workerData: busy } = require("node:worker_threads");
    const input = new (require("node:net").Socket)({ fd: 3, writable: false });
    const lines = require("node:readline").createInterface({ input });
    lines.on("close", () => parentPort.postMessage(null));
    lines.on("line", (line) => {
      if (line) {
        Atomics.store(busy, 0, 1);
        parentPort.postMessage(line);
      } else if (Atomics.load(busy, 0)) {
        const main = new (require("node:inspector").Session)();
        main.connectToMainThread();
        main.post("Runtime.terminateExecution", () => main.disconnect());
      }
    });
  }

  let number = 0;
  const busy = new Int32Array(new SharedArrayBuffer(4));
  new Worker(`(${relay})()`, { eval: true, workerData: busy }).on("message", async (line) => {
    if (line === null) process.exit();
    const { code, marker } = JSON.parse(line);
    const outcome = await execute(code, number++).then(() => "+", (error) => (report(error), "-"));
    session.post("Runtime.releaseObjectGroup", { objectGroup: "input" });
    Atomics.store(busy, 0, 0);
    write(marker + outcome);
  });
})();
