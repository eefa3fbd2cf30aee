// The page's end of the worker. Only the newest job is answered.
import type { Answer, Job } from "./types";

declare const WORKER_SOURCE: string;
declare const PACKED_COMPILER: string;

async function unpack(): Promise<WebAssembly.Module> {
  const packed: Blob = await (await fetch(`data:;base64,${PACKED_COMPILER}`)).blob();
  const bytes = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  return WebAssembly.compile(bytes);
}

export class Compiler {
  private module: Promise<WebAssembly.Module> | undefined;
  private readonly script: string = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: "text/javascript" }));
  private worker: Worker | undefined;
  private isBusy = false;

  constructor(private readonly onAnswer: (answer: Answer) => void) {}

  /** Drops the job that is running, since its text has changed. */
  cancel(): void {
    if (this.isBusy) this.stop();
  }

  async run(job: Job): Promise<void> {
    try {
      const module: WebAssembly.Module = await (this.module ??= unpack());
      this.cancel();
      this.worker ??= this.start(module);
      this.isBusy = true;
      this.worker.postMessage(job);
    } catch (error) {
      this.onAnswer({ stage: "load", failure: String(error) });
    }
  }

  private start(module: WebAssembly.Module): Worker {
    const worker = new Worker(this.script);
    worker.postMessage(module);
    worker.onmessage = ({ data }: MessageEvent<Answer>): void => {
      this.isBusy = false;
      // After a trap, the compiler's memory is in no known state.
      if ("failure" in data) this.stop();
      this.onAnswer(data);
    };
    worker.onerror = (event: ErrorEvent): void => {
      event.preventDefault();
      this.stop();
      this.onAnswer({ stage: "load", failure: event.message ?? "The worker did not start." });
    };
    return worker;
  }

  private stop(): void {
    this.worker?.terminate();
    this.worker = undefined;
    this.isBusy = false;
  }
}
