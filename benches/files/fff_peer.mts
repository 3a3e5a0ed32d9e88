// Times fff for the `search` benchmark: a request on each line of stdin, an answer on stdout.
// The arguments are the folder in which `@ff-labs/fff-node` is installed, and the tree.

import { createRequire } from "node:module";
import { resolve } from "node:path";
import { createInterface } from "node:readline";

type Outcome<T> = { ok: true; value: T } | { ok: false; error: string };
type Page = { items: unknown[] };
type Request = { tool: string; pattern: string; page: number };

const INDEXING_LIMIT_MS: number = 300_000;

function unwrap<T>(outcome: Outcome<T>): T {
  if (!outcome.ok) throw new Error(outcome.error);
  return outcome.value;
}

function answer(startedAt: number, files: number): void {
  console.log(JSON.stringify({ seconds: (performance.now() - startedAt) / 1000, files }));
}

const [folder, tree]: string[] = process.argv.slice(2);
const { FileFinder } = createRequire(resolve(folder, "index.js"))("@ff-labs/fff-node");

const startedAt: number = performance.now();
const finder: any = unwrap(FileFinder.create({ basePath: tree, aiMode: true }));
if (!unwrap(await finder.waitForIndexReady(INDEXING_LIMIT_MS))) throw new Error("no index in time");
answer(startedAt, unwrap<{ scannedFilesCount: number }>(finder.getScanProgress()).scannedFilesCount);

function search({ tool, pattern, page }: Request): Outcome<Page> {
  if (tool === "Glob") return finder.glob(pattern, { pageSize: page });
  const mode: string = /^[\w ]+$/.test(pattern) ? "plain" : "regex";
  return finder.grep(pattern, { mode, smartCase: false, maxMatchesPerFile: 1, pageSize: page });
}

for await (const line of createInterface({ input: process.stdin })) {
  const request: Request = JSON.parse(line);
  const askedAt: number = performance.now();
  answer(askedAt, unwrap(search(request)).items.length);
}
finder.destroy();
