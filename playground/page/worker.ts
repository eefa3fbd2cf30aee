// Runs the compiler away from the page, which therefore stays responsive however long a program takes.
import { compile, initSync } from "../generated/compiler.js";
import type { Answer, Compiled, Job, Severity } from "./types";

/** A browser draws no more than this without stalling. */
const MOST_FINDINGS = 100;
const WORST_FIRST: Severity[] = ["error", "warning", "note"];

function answer({ path, files }: Job): Answer {
  try {
    const compiled: Compiled = JSON.parse(compile(path, JSON.stringify(files)));
    const [errors, warnings, notes] = WORST_FIRST.map((severity) => compiled.diagnostics.filter((each) => each.severity === severity));
    compiled.counts = { error: errors.length, warning: warnings.length, note: notes.length };
    compiled.diagnostics = errors.concat(warnings, notes).slice(0, MOST_FINDINGS);
    compiled.clusters = [...new Set(compiled.plan?.workloads.flatMap((workload) => workload.cluster ?? []))];
    return { compiled };
  } catch (error) {
    return { stage: "run", failure: String(error) };
  }
}

self.onmessage = ({ data }: MessageEvent<WebAssembly.Module | Job>): void => {
  if (data instanceof WebAssembly.Module) initSync({ module: data });
  else self.postMessage(answer(data as Job));
};
