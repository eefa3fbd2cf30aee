// What the user has written. It lasts as long as the tab, and never enters the address or a store that others share.
import type { Mode } from "./modes";

/** An example, or with `text` the user's own text in its place. */
export interface Sheet {
  path: string;
  text?: string;
}

interface Kept {
  drafts: Sheet[];
  mode: Mode;
  /** What each mode showed last: the position of a draft, or the path of an example. */
  shown: Partial<Record<Mode, number | string>>;
}

const KEY = "accelc-playground";

function load(): Kept {
  const empty: Kept = { drafts: [], mode: "accel", shown: {} };
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? "null") ?? empty;
  } catch {
    return empty;
  }
}

export const kept: Kept = load();

/** False if the browser has no room, or keeps nothing for this page. */
export function save(): boolean {
  try {
    sessionStorage.setItem(KEY, JSON.stringify(kept));
    return true;
  } catch {
    return kept.drafts.length === 0;
  }
}

/** The position of a draft with this text, which is added if it is new. */
export function draftOf(path: string, text: string): number {
  const known: number = kept.drafts.findIndex((draft) => draft.path === path && draft.text === text);
  return known >= 0 ? known : kept.drafts.push({ path, text }) - 1;
}
