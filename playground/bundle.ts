// Puts the page, its script, the compiler and the examples into one HTML file, which then works from any folder.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

function bundle(entry: string, constants: Record<string, unknown> = {}): string {
  const define = Object.fromEntries(Object.entries(constants).map(([name, value]) => [name, JSON.stringify(value)]));
  return buildSync({ entryPoints: [entry], bundle: true, minify: true, write: false, define }).outputFiles[0].text;
}

function examples(): Record<string, string> {
  const folder: string = join("..", "examples");
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths: string[] = files.map((entry) => join(entry.parentPath, entry.name)).sort();
  return Object.fromEntries(paths.map((path) => [relative(folder, path).replaceAll(sep, "/"), readFileSync(path, "utf8")]));
}

const script: string = bundle("page/main.ts", {
  EXAMPLES: examples(),
  WORKER_SOURCE: bundle("page/worker.ts"),
  PACKED_COMPILER: gzipSync(readFileSync("generated/compiler_bg.wasm")).toString("base64"),
});
const page: string = readFileSync("page/index.html", "utf8")
  .replace("/* style */", () => bundle("page/style.css"))
  .replace("/* script */", () => script);
writeFileSync(process.argv[2], page);
