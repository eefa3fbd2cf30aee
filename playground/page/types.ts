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
  runs: number;
  cluster: string | null;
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
    unknown: string[];
    caveats: string[];
  };
}

export interface Total {
  name: string;
  seconds: number;
  cost: number | null;
  without: string[];
}

export interface Plan {
  workloads: Workload[];
  totals: Total[];
}

export interface BuiltFile {
  path: string;
  text: string;
}

export interface Compiled {
  /** The worst of them, where there are many. */
  diagnostics: Finding[];
  counts: Record<Severity, number>;
  /** A manifest has none, and a program with errors null. */
  files?: BuiltFile[] | null;
  plan?: Plan | null;
  clusters: string[];
}

export interface Job {
  path: string;
  files: Record<string, string>;
}

/** The browser's own limit, which the compiler cannot report. */
export interface Failure {
  stage: "load" | "run";
  failure: string;
}

export type Answer = { compiled: Compiled } | Failure;
