// The JSON of `--message-format json` and of `plan --json`, as far as the page reads it.

export type Severity = "error" | "warning" | "note";

/** Lines and columns count characters, from 1. */
export interface Place {
  line: number;
  column: number;
  end_line: number;
  end_column: number;
}

export interface Finding extends Place {
  severity: Severity;
  code: string;
  rule: string | null;
  message: string;
  help: string | null;
  file: string | null;
  fix: { edits: (Place & { text: string })[] } | null;
}

export interface Workload {
  name: string;
  role: string | null;
  kind: string;
  accelerator: string;
  machine_type: string | null;
  network: string | null;
  chips: number;
  nodes: number;
  slices: number;
  replicas: number;
  cost_per_hour: number | null;
  memory: { needed_bytes: number; available_bytes: number } | null;
  estimate: {
    memory_bytes: number | null;
    available_bytes: number | null;
    parts: Record<string, number> | null;
    tokens_per_second: number | null;
    seconds: number | null;
    cost: number | null;
    cost_per_million_tokens: number | null;
    caveats: string[];
  };
}

export interface Compiled {
  diagnostics: Finding[];
  files?: { path: string; text: string }[] | null;
  plan?: { workloads: Workload[] } | null;
}

export interface Job {
  path: string;
  files: Record<string, string>;
}

/** What the worker answers. A failure is the browser's own limit, which the compiler cannot report. */
export type Answer = { compiled: Compiled } | { failure: string };
