// Shows what the compiler answered.
import type { EditorView } from "@codemirror/view";
import { applyFix, reveal, underline } from "./editor";
import { button, byId, count, element, prose } from "./elements";
import { modeOf, MODES, type Mode } from "./modes";
import { showFiles } from "./output";
import { planCards } from "./plan";
import type { Compiled, Failure, Finding, Severity } from "./types";

const UNCHECKED = "N001";

const FAILURES: Record<Failure["stage"], [string, string]> = {
  load: ["No compiler", "The compiler did not load, so nothing is checked. It needs a browser with WebAssembly and web workers."],
  run: ["Too large", "This program needs more memory or a deeper stack than the browser allows. The `accelc` command may build it."],
};

function setStatus(text: string, tone: Severity | "good" | ""): void {
  byId("status").textContent = text;
  byId("status").className = tone;
}

/** The last output stays in sight, but it is not that of the text, so it cannot be copied. */
function setCurrent(isCurrent: boolean): void {
  byId<HTMLButtonElement>("copy").disabled = !isCurrent;
  byId("built").classList.toggle("stale", !isCurrent);
}

function findingItem(finding: Finding, isHere: boolean, source: EditorView): HTMLElement {
  const head: HTMLElement = element("div", "head", element("b", "", `${finding.severity} ${finding.rule ?? finding.code}`));
  if (isHere && finding.fix) head.append(button("Fix", () => applyFix(source, finding)));
  if (isHere) head.append(button(`Line ${finding.line}`, () => reveal(source, finding)));
  else if (finding.file) head.append(element("span", "quiet", finding.file));
  const help: HTMLElement[] = finding.help ? [prose("quiet", finding.help)] : [];
  return element("li", finding.severity, head, prose("", finding.message), ...help);
}

function showStatus({ counts, diagnostics, files }: Compiled, mode: Mode): void {
  const unchecked: Finding[] = diagnostics.filter((finding) => finding.code === UNCHECKED);
  if (counts.error > 0) setStatus(count(counts.error, "error"), "error");
  else if (counts.warning > 0) setStatus(count(counts.warning, "warning"), "warning");
  else if (files?.length === 0) setStatus("Nothing to build", "note");
  else if (files) setStatus("Builds", "good");
  else if (unchecked.some((finding) => finding.line === null)) setStatus("Nothing was checked", "note");
  else if (unchecked.length > 0) setStatus(`Not all was checked: ${count(unchecked.length, "place")}`, "note");
  else if (mode === "log") setStatus(diagnostics.length > 0 ? "No fault" : "No known symptom", "note");
  else setStatus("No mistakes found", "good");
}

export function show(compiled: Compiled, path: string, source: EditorView): void {
  const { counts, diagnostics, files, plan, clusters } = compiled;
  const isHere = (finding: Finding): boolean => finding.file === path && finding.line !== null;
  const list: HTMLElement = byId("findings");
  const textBefore: string | null = list.textContent;
  underline(source, diagnostics.filter(isHere));
  list.replaceChildren(...diagnostics.map((finding) => findingItem(finding, isHere(finding), source)));
  const left: number = counts.error + counts.warning + counts.note - diagnostics.length;
  if (left > 0) list.append(element("li", "note", prose("", `Not listed: ${count(left, "more finding")}.`)));
  if (diagnostics.length > 0 && list.textContent !== textBefore) list.parentElement?.scrollTo(0, 0);
  if (diagnostics.length === 0 && files === undefined) list.append(element("li", "good", prose("", "accelc finds nothing wrong here.")));
  if (files?.length === 0) list.append(element("li", "note", prose("", "There is no `job` or `service` to build.")));
  showStatus(compiled, modeOf(path));

  setCurrent(files !== null);
  if (files === null) return;
  byId("built").hidden = !files?.length;
  byId("plan").replaceChildren(...(plan ? planCards(plan) : []));
  showFiles(files ?? [], clusters);
}

export function showWaiting(): void {
  setStatus("Compiling…", "");
  byId<HTMLButtonElement>("copy").disabled = true;
  // Their places are those of the text before.
  for (const each of byId("findings").querySelectorAll("button")) each.disabled = true;
}

export function showOtherMode(mode: Mode, source: EditorView, move: () => void): void {
  const { what = "", offer = "" } = MODES[mode].elsewhere ?? {};
  underline(source, []);
  clear();
  byId("findings").append(element("li", "note", element("div", "head", prose("", `This looks like ${what}.`), button(offer, move))));
  setStatus("Nothing was checked", "note");
}

export function showFailure({ stage, failure }: Failure): void {
  const [status, message] = FAILURES[stage];
  byId("findings").replaceChildren(element("li", "error", prose("", message), element("p", "quiet", failure)));
  byId("findings").parentElement?.scrollTo(0, 0);
  setCurrent(false);
  setStatus(status, "error");
}

export function clear(): void {
  byId("findings").replaceChildren();
  byId("built").hidden = true;
}
