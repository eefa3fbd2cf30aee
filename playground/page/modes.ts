// The sorts of text that the page takes. Each is named by the ending of its files.

export type Mode = "accel" | "yaml" | "sbatch" | "log";

interface Traits {
  /** The example that it opens with. */
  first: string;
  /** In the menu of the user's texts. */
  noun: string;
  /** How such a text starts a line, and what the page says when it finds one in another mode. */
  elsewhere?: { looks: RegExp; what: string; offer: string };
}

export const MODES: Record<Mode, Traits> = {
  accel: {
    first: "training/finetune.accel",
    noun: "job",
    elsewhere: { looks: /^(job|service|cluster|template) +"[^"\n]*".*\{/m, what: "an accelc job", offer: "Build it as a job" },
  },
  yaml: {
    first: "lint/server.yaml",
    noun: "YAML",
    elsewhere: { looks: /^[ {]*"?apiVersion"? *:/m, what: "a Kubernetes manifest", offer: "Check it as YAML" },
  },
  sbatch: {
    first: "lint/train.sbatch",
    noun: "script",
    elsewhere: { looks: /^#SBATCH/m, what: "a batch script", offer: "Check it as a script" },
  },
  log: { first: "lint/failed.log", noun: "log" },
};

export const ALL_MODES = Object.keys(MODES) as Mode[];

export function modeOf(path: string): Mode {
  return ALL_MODES.find((mode) => path.endsWith(`.${mode}`)) ?? "accel";
}

export function looksLike(mode: Mode, text: string): boolean {
  return MODES[mode].elsewhere?.looks.test(text) ?? false;
}
