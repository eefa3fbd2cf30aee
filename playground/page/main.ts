// Joins the editor, the compiler, the menu of examples and the link.
import { EditorView } from "@codemirror/view";
import { Compiler } from "./compiler";
import { sourceState } from "./editor";
import { byId } from "./elements";
import { clear, output, setStatus, show, showFailure } from "./results";

declare const EXAMPLES: Record<string, string>;

type Mode = "accel" | "yaml";

const PAUSE_MILLISECONDS = 120;
const FIRST: Record<Mode, string> = { accel: "training/finetune.accel", yaml: "lint/server.yaml" };

/** What each mode showed last, so that a look at the other loses nothing. */
const drafts = new Map<Mode, { path: string; text: string }>();
const source = new EditorView({ parent: byId("editor") });
const menu = byId<HTMLSelectElement>("examples");
const compiler = new Compiler((answer) => ("failure" in answer ? showFailure(answer.failure) : show(answer.compiled, path, source)));
let path: string = FIRST.accel;
let pause: number | undefined;

function modeOf(file: string): Mode {
  return file.endsWith(".accel") ? "accel" : "yaml";
}

function compile(): void {
  const text: string = source.state.doc.toString();
  drafts.set(modeOf(path), { path, text });
  history.replaceState(null, "", `#${new URLSearchParams(text === EXAMPLES[path] ? { path } : { path, text })}`);
  void compiler.run({ path, files: { ...EXAMPLES, [path]: text } });
}

function onChange(): void {
  compiler.cancel();
  setStatus("Compiling…", "");
  // Their places are those of the text before.
  for (const each of byId("findings").querySelectorAll("button")) each.disabled = true;
  window.clearTimeout(pause);
  pause = window.setTimeout(compile, PAUSE_MILLISECONDS);
}

function open(file: string, text: string): void {
  path = file;
  menu.value = file;
  byId("path").textContent = file;
  for (const radio of byId("modes").querySelectorAll("input")) radio.checked = radio.value === modeOf(file);
  source.setState(sourceState(text, modeOf(file) === "yaml", onChange));
  clear();
  onChange();
}

function openLink(): void {
  const link = new URLSearchParams(location.hash.slice(1));
  const named: string = link.get("path") ?? "";
  const file: string = Object.hasOwn(EXAMPLES, named) ? named : FIRST[named.endsWith(".yaml") ? "yaml" : "accel"];
  open(file, link.get("text") ?? EXAMPLES[file]);
}

function fillMenu(): void {
  const groups = new Map<string, HTMLOptGroupElement>();
  for (const file of Object.keys(EXAMPLES).filter((name) => /\.(accel|yaml)$/.test(name))) {
    const label: string = file.includes("/") ? file.split("/")[0] : "basics";
    const group = groups.get(label) ?? Object.assign(document.createElement("optgroup"), { label });
    groups.set(label, group);
    group.append(new Option(file.slice(file.indexOf("/") + 1), file));
  }
  menu.append(...[...groups.values()].sort((a, b) => a.label.localeCompare(b.label)));
}

function copyOnClick(id: string, text: () => string): void {
  const control: HTMLElement = byId(id);
  const label: string | null = control.textContent;
  control.addEventListener("click", async () => {
    control.textContent = await navigator.clipboard.writeText(text()).then(() => "Copied", () => "Not allowed");
    window.setTimeout(() => (control.textContent = label), 1500);
  });
}

fillMenu();
menu.addEventListener("change", () => open(menu.value, EXAMPLES[menu.value]));
byId("modes").addEventListener("change", (event: Event) => {
  drafts.set(modeOf(path), { path, text: source.state.doc.toString() });
  const mode = (event.target as HTMLInputElement).value as Mode;
  const draft = drafts.get(mode) ?? { path: FIRST[mode], text: EXAMPLES[FIRST[mode]] };
  open(draft.path, draft.text);
});
copyOnClick("share", () => {
  compile();
  return location.href;
});
copyOnClick("copy", () => output.state.doc.toString());
window.addEventListener("hashchange", openLink);
openLink();
