// Joins the editor, the compiler, the menu of texts and the link.
import { EditorView } from "@codemirror/view";
import { copyOnClick } from "./clipboard";
import { Compiler } from "./compiler";
import { draftOf, kept, save, type Sheet } from "./drafts";
import { sourceState } from "./editor";
import { byId } from "./elements";
import { ALL_MODES, looksLike, modeOf, MODES, type Mode } from "./modes";
import { chosenText } from "./output";
import { clear, show, showFailure, showOtherMode, showWaiting } from "./results";
import type { Answer } from "./types";

declare const EXAMPLES: Record<string, string>;

const PAUSE_MILLISECONDS = 120;
/** The codes for text that is not in the language at all. */
const UNREAD: string[] = ["E101", "E601", "N001"];

const source = new EditorView({ parent: byId("editor") });
const menu = byId<HTMLSelectElement>("examples");
const ownTexts: HTMLOptGroupElement = Object.assign(document.createElement("optgroup"), { label: "your texts" });
const compiler = new Compiler(onAnswer);
let pause: number | undefined;

/** The position of a draft, or the path of an example. */
function shown(): number | string {
  const choice = kept.shown[kept.mode];
  return typeof choice === "number" || (choice !== undefined && Object.hasOwn(EXAMPLES, choice)) ? choice : MODES[kept.mode].first;
}

function sheetOf(choice: number | string): Sheet {
  return typeof choice === "number" ? kept.drafts[choice] : { path: choice };
}

function onAnswer(answer: Answer): void {
  if (!("compiled" in answer)) return showFailure(answer);
  const text: string = source.state.doc.toString();
  const other: Mode | undefined = ALL_MODES.find((mode) => looksLike(mode, text));
  const isUnread: boolean = answer.compiled.diagnostics.some((finding) => UNREAD.includes(finding.code));
  if (isUnread && other && !looksLike(kept.mode, text)) {
    showOtherMode(other, source, () => open(draftOf(MODES[other].first, text)));
  } else {
    show(answer.compiled, sheetOf(shown()).path, source);
  }
}

function compile(): void {
  const { path } = sheetOf(shown());
  void compiler.run({ path, files: { ...EXAMPLES, [path]: source.state.doc.toString() } });
}

function compileSoon(): void {
  compiler.cancel();
  showWaiting();
  window.clearTimeout(pause);
  pause = window.setTimeout(compile, PAUSE_MILLISECONDS);
}

function remember(): void {
  byId("unsaved").hidden = save();
  const names: string[] = kept.drafts.map(({ path }, index) => `${index + 1}: ${MODES[modeOf(path)].noun}, from ${path}`);
  ownTexts.replaceChildren(...names.map((name, index) => new Option(name, String(index))));
  if (names.length > 0) menu.prepend(ownTexts);
  menu.value = String(shown());
}

/** An example that is edited becomes a text of the user's own, so that opening another loses nothing. */
function onEdit(): void {
  const choice: number | string = shown();
  const text: string = source.state.doc.toString();
  if (typeof choice === "number") kept.drafts[choice].text = text;
  else kept.shown[kept.mode] = draftOf(choice, text);
  remember();
  compileSoon();
}

function open(choice: number | string): void {
  const { path, text } = sheetOf(choice);
  kept.mode = modeOf(path);
  kept.shown[kept.mode] = choice;
  remember();
  byId("path").textContent = path;
  for (const radio of byId("modes").querySelectorAll("input")) radio.checked = radio.value === kept.mode;
  source.setState(sourceState(text ?? EXAMPLES[path], kept.mode, onEdit));
  clear();
  compileSoon();
}

function openLink(): void {
  const link = new URLSearchParams(location.hash.slice(1));
  if (!link.has("path") && !link.has("text")) return open(shown());
  const named: string = link.get("path") ?? "";
  const path: string = Object.hasOwn(EXAMPLES, named) ? named : MODES[modeOf(named)].first;
  const text: string | null = link.get("text");
  open(text === null ? path : draftOf(path, text));
  // From here on the address would tell of another text than the page shows.
  history.replaceState(null, "", location.href.split("#")[0]);
}

function link(): string {
  const { path, text } = sheetOf(shown());
  return `${location.href.split("#")[0]}#${new URLSearchParams(text === undefined ? { path } : { path, text })}`;
}

function fillMenu(): void {
  const groups = new Map<string, HTMLOptGroupElement>();
  for (const file of Object.keys(EXAMPLES).filter((name) => name.endsWith(`.${modeOf(name)}`))) {
    const label: string = file.includes("/") ? file.split("/")[0] : "basics";
    const group = groups.get(label) ?? Object.assign(document.createElement("optgroup"), { label });
    groups.set(label, group);
    group.append(new Option(file.slice(file.indexOf("/") + 1), file));
  }
  menu.append(...[...groups.values()].sort((a, b) => a.label.localeCompare(b.label)));
}

fillMenu();
menu.addEventListener("change", () => open(Object.hasOwn(EXAMPLES, menu.value) ? menu.value : Number(menu.value)));
byId("modes").addEventListener("change", (event: Event) => {
  kept.mode = (event.target as HTMLInputElement).value as Mode;
  open(shown());
});
copyOnClick("share", link);
copyOnClick("copy", chosenText);
window.addEventListener("beforeunload", (event: BeforeUnloadEvent) => {
  if (!byId("unsaved").hidden) event.preventDefault();
});
window.addEventListener("hashchange", openLink);
openLink();
