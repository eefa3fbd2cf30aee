// Shows what the compiler answered.
import { EditorView } from "@codemirror/view";
import { applyFix, outputState, reveal, underline } from "./editor";
import { button, byId, count, element, prose } from "./elements";
import { workloadCard } from "./plan";
import type { Compiled, Finding, Severity } from "./types";

export const output = new EditorView({ parent: byId("output"), state: outputState("") });

export function setStatus(text: string, tone: Severity | "good" | ""): void {
  byId("status").textContent = text;
  byId("status").className = tone;
}

function findingItem(finding: Finding, isHere: boolean, source: EditorView): HTMLElement {
  const head: HTMLElement = element("div", "head", element("b", "", `${finding.severity} ${finding.rule ?? finding.code}`));
  if (isHere && finding.fix) head.append(button("Fix", () => applyFix(source, finding)));
  if (isHere) head.append(button(`Line ${finding.line}`, () => reveal(source, finding)));
  else if (finding.file) head.append(element("span", "quiet", finding.file));
  const help: HTMLElement[] = finding.help ? [prose("quiet", finding.help)] : [];
  return element("li", finding.severity, head, prose("", finding.message), ...help);
}

export function show({ diagnostics, files, plan }: Compiled, path: string, source: EditorView): void {
  const isHere = (finding: Finding): boolean => finding.file === path && finding.line !== null;
  underline(source, diagnostics.filter(isHere));
  byId("findings").replaceChildren(...diagnostics.map((finding) => findingItem(finding, isHere(finding), source)));

  const numberOf = (severity: Severity): number => diagnostics.filter((finding) => finding.severity === severity).length;
  const worst: Severity | undefined = (["error", "warning"] as const).find((severity) => numberOf(severity) > 0);
  if (worst) setStatus(count(numberOf(worst), worst), worst);
  else setStatus(files === undefined ? "No mistakes found" : "Builds", "good");
  if (diagnostics.length === 0 && !files?.length) {
    const why: string = files === undefined ? "accelc finds nothing wrong here." : "There is no `job` or `service` to build.";
    byId("findings").append(element("li", "good", prose("", why)));
  }

  // While a program has errors, its last output stays in sight.
  byId("built").classList.toggle("stale", files === null);
  if (files === null) return;
  byId("built").hidden = !files?.length;
  byId("plan").replaceChildren(...(plan?.workloads ?? []).map(workloadCard));
  byId("files").textContent = (files ?? []).map((file) => file.path).join(", ");
  output.setState(outputState((files ?? []).map((file) => file.text).join("")));
}

export function showFailure(failure: string): void {
  const message = "This program needs more memory or a deeper stack than the browser allows. The `accelc` command may build it.";
  byId("findings").replaceChildren(element("li", "error", prose("", message), element("p", "quiet", failure)));
  byId("built").classList.add("stale");
  setStatus("Too large", "error");
}

export function clear(): void {
  byId("findings").replaceChildren();
  byId("built").hidden = true;
}
