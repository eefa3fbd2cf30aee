// Runs the compiler away from the page, which therefore stays responsive however long a program takes.
import { compile, initSync } from "../generated/compiler.js";
import type { Answer, Compiled, Job } from "./types";

/** A browser draws no more than this without stalling. */
const MOST = { findings: 100, files: 50, workloads: 20 };

function answer({ path, files }: Job): Answer {
  try {
    const compiled: Compiled = JSON.parse(compile(path, JSON.stringify(files)));
    compiled.diagnostics.splice(MOST.findings);
    const left: number = compiled.files?.splice(MOST.files).length ?? 0;
    if (left > 0) compiled.files?.push({ path: `${left} more`, text: `# ${left} more files are not shown.\n` });
    compiled.plan?.workloads.splice(MOST.workloads);
    return { compiled };
  } catch (error) {
    return { failure: String(error) };
  }
}

self.onmessage = ({ data }: MessageEvent<WebAssembly.Module | Job>): void => {
  if (data instanceof WebAssembly.Module) initSync({ module: data });
  else self.postMessage(answer(data as Job));
};
